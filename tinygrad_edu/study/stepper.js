
// Draws the graph once, and then shows one frame at a time. Text goes in as textContent only.

const byId = (id) => document.getElementById(id);
const { notes, frames, boxes, arrows } = JSON.parse(byId("data").textContent);
const [graph, canvas, slider] = ["graph", "canvas", "slider"].map(byId);
const opCount = (frames.length - 2) / 2;
const LINE_HEIGHT = 15;

function setAttributes(shape, attributes) {
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

function addShape(parent, tag, attributes) {
  const shape = document.createElementNS(graph.namespaceURI, tag);
  return setAttributes(parent.appendChild(shape), attributes);
}

function drawBox(box, index) {
  // The frames in which its op runs. For a box without an op they are the first and the last.
  box.forward = Math.max(frames.findIndex((frame) => frame.box === index), 0);
  box.backward = frames.length - 1 - box.forward;
  box.shape = addShape(graph, "g", { class: `box ${box.kind}` });
  const outline = addShape(box.shape, "rect", { rx: ["op", "folded"].includes(box.kind) ? 9 : 2 });
  const lines = [
    ["module", box.module],
    ["title", box.title],
    ["value", box.value],
    ["gradient", box.grad],
  ].filter(([, text]) => text);
  box.height = lines.length * LINE_HEIGHT + 10;
  box.width = box.shareCount > 1 ? 120 : 0; // room for "1 of 2 shares"
  lines.forEach(([kind, text], i) => {
    const y = (i + 1) * LINE_HEIGHT + 1.5 - box.height / 2;
    const line = addShape(box.shape, "text", { class: kind, y });
    line.textContent = text;
    // Measured on a canvas, which works even while a notebook keeps the page hidden.
    box.width = Math.max(box.width, ruler.measureText(text).width + 20);
    if (kind === "gradient") box.gradientLine = line;
  });
  const { width, height } = box;
  setAttributes(outline, { x: -width / 2, y: -height / 2, width, height });
  box.shape.addEventListener("click", () =>
    show(slider.valueAsNumber > opCount ? box.backward : box.forward),
  );
}

// A gradient shows once all its shares have arrived. Until then the box counts them.
function gradientText(box, index, now) {
  const arrived = arrows.filter((arrow) => arrow.from === index && boxes[arrow.to].backward <= now);
  if (now <= opCount) return "";
  if (arrived.length === box.shareCount || now >= box.backward) return box.grad;
  return arrived.length ? `${arrived.length} of ${box.shareCount} shares` : "";
}

function showRows(rows) {
  const cell = (className, textContent) =>
    Object.assign(document.createElement("div"), { className, textContent });
  byId("rows").replaceChildren(
    ...rows.flatMap(([margin, text, kind]) => [
      cell("margin", margin),
      cell(text.includes("\n") ? `${kind} matrix` : kind, text),
    ]),
  );
}

function show(wanted) {
  slider.value = wanted; // the slider keeps it within range
  const now = slider.valueAsNumber;
  const { phase, box: current, title, rows } = frames[now];
  const count = { forward: now, backward: now - opCount }[phase];
  document.body.className = phase;
  byId("phase").textContent = count ? `${phase} ${count} of ${opCount}` : phase;
  byId("title").textContent = title;
  showRows(rows);
  byId("panel").scrollTop = 0;

  boxes.forEach((box, index) => {
    const isLit = index === current || (phase === "totals" && box.kind === "leaf");
    box.shape.classList.toggle("current", isLit);
    box.shape.classList.toggle("waiting", box.forward > now);
    if (box.gradientLine) box.gradientLine.textContent = gradientText(box, index, now);
  });
  for (const arrow of arrows) {
    const isLit = arrow.to === current && (phase === "forward" || arrow.hasShare);
    arrow.shape.classList.toggle("current", isLit);
    if (isLit) arrowLayer.append(arrow.shape); // on top of those that share its way
  }

  const target = (boxes[current] ?? boxes[0]).shape.getBoundingClientRect();
  const view = canvas.getBoundingClientRect();
  canvas.scrollBy(
    target.x + target.width / 2 - view.x - view.width / 2,
    target.y + target.height / 2 - view.y - view.height * 0.6,
  );
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).getPropertyValue("--mono")}`;
const arrowLayer = addShape(graph, "g", {});
boxes.forEach(drawBox);
const size = layOut(boxes, arrows);
for (const box of boxes) box.shape.setAttribute("transform", `translate(${box.x},${box.y})`);
for (const arrow of arrows) {
  arrow.shape = addShape(arrowLayer, "path", { class: "arrow", d: pathOf(arrow) });
}
graph.setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
graph.style.setProperty("--width", `${size.width}px`);

byId("notes").textContent = notes.join(" ");
slider.max = frames.length - 1;
slider.addEventListener("input", () => show(slider.valueAsNumber));
byId("previous").addEventListener("click", () => show(slider.valueAsNumber - 1));
byId("next").addEventListener("click", () => show(slider.valueAsNumber + 1));
byId("zoom").addEventListener("click", () => {
  byId("zoom").setAttribute("aria-pressed", graph.classList.toggle("whole"));
  show(slider.valueAsNumber);
});
document.addEventListener("keydown", (event) => {
  const now = slider.valueAsNumber;
  const wanted = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: frames.length }[event.key];
  if (wanted === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(wanted);
});
const showAddressed = () => show(parseInt(location.hash.slice(1)) || 0); // page.html#5 is frame 5
window.addEventListener("hashchange", showAddressed);
showAddressed();
