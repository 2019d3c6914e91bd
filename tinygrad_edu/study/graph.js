
// Draws the graph, with one box for each call of a folded module. Text is only ever set as
// textContent, so it cannot become HTML.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { frames, cards } = data;
const [graph, canvas, slider] = ["graph", "canvas", "slider"].map(byId);
const lastForward = data.hasBackward ? (frames.length - 2) / 2 : frames.length;
const numberedPhase = data.hasBackward ? "backward" : "forward"; // its frames are "step 1" and so on
const LINE_HEIGHT = 15;
const folded = new Set(); // the paths of modules, and the names of time steps
// These are the boxes and arrows on screen. Each of data.boxes has the index of its box on screen
// in `drawnAs`.
let boxes, arrows;

data.boxes.forEach((box, index) => {
  // The frames in which its op runs. For a box without an op they are the first and the last.
  box.forward = Math.max(frames.findIndex((frame) => frame.box === index), 0);
  box.backward = data.hasBackward ? frames.length - 1 - box.forward : box.forward;
  box.frame = box.ops ? frames[box.backward] : cards.find((card) => card.box === index);
  box.arrivals = [];
  box.groups = [...box.times, ...box.path]; // what it can be folded into, outermost first
});
for (const arrow of data.arrows) data.boxes[arrow.from].arrivals.push(data.boxes[arrow.to].backward);

// Groups the boxes by folded module. Each group comes after the groups that it takes inputs from.
function groupBoxes() {
  const groups = [];
  let run = [];
  for (const box of data.boxes) {
    const module = box.groups.find((path) => folded.has(path));
    if (module && module === run.module) groups.splice(groups.lastIndexOf(run), 1);
    else if (module || box.ops) run = Object.assign([], { module });
    else {
      groups.push([box]); // an input from outside does not end a module's run
      continue;
    }
    run.push(box);
    groups.push(run);
  }
  return groups;
}

// A folded module shows its last result. It is red if any gradient inside it is not finite.
function merged(group) {
  const first = group.find((box) => box.ops) ?? group[0];
  const time = first.ops && !first.times.includes(group.module) ? first.times.at(-1) : "";
  const withTime = (text) => [text, time].filter(Boolean).join(", ");
  if (!group.module) return { ...first, module: withTime(first.module) };
  const ops = group.filter((box) => box.ops);
  const count = ops.reduce((sum, box) => sum + box.ops, 0);
  const last = ops.at(-1) ?? group.at(-1);
  const size = count === 1 ? "1 op" : `${count} ops`;
  const isOneTime = ops.every((box) => box.timeStep === first.timeStep);
  return {
    ...last,
    kind: "folded",
    title: group.module,
    module: isOneTime ? withTime(size) : size,
    opens: group.module,
    forward: first.forward,
    heat: group.some((box) => box.heat > 1) ? 2 : last.heat,
  };
}

function drawGraph() {
  for (const id of ["arrows", "boxes"]) byId(id).replaceChildren();
  boxes = groupBoxes().map((group, index) => {
    for (const box of group) box.drawnAs = index;
    return merged(group);
  });
  arrows = data.arrows.flatMap((arrow) => {
    const [start, end] = [data.boxes[arrow.from], data.boxes[arrow.to]];
    const isInside = start.drawnAs === end.drawnAs || (!start.ops && boxes[start.drawnAs].opens);
    return isInside ? [] : { ...arrow, reader: arrow.to, from: start.drawnAs, to: end.drawnAs };
  });
  boxes.forEach(drawBox);
  const size = layOut(boxes, arrows);
  for (const box of boxes) box.shape.setAttribute("transform", `translate(${box.x},${box.y})`);
  for (const arrow of arrows) {
    arrow.shape = addShape(byId("arrows"), "path", { class: "arrow", d: pathOf(arrow) });
  }
  graph.setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
  graph.style.setProperty("--width", `${size.width}px`);
}

function setAttributes(shape, attributes) {
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

function addShape(parent, tag, attributes) {
  const shape = document.createElementNS(graph.namespaceURI, tag);
  return setAttributes(parent.appendChild(shape), attributes);
}

// Text is measured on a canvas, which works even while a notebook keeps the page hidden.
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).getPropertyValue("--mono")}`;

function drawBox(box) {
  const shade = box.heat === null ? "zero" : box.heat > 1 ? "odd" : "";
  const attributes = { class: `box ${box.kind} ${shade}`, tabindex: 0, role: "button" };
  box.shape = addShape(byId("boxes"), "g", attributes);
  box.shape.style.setProperty("--heat", box.heat ?? 0);
  const outline = addShape(box.shape, "rect", { rx: box.ops ? 9 : 2 });
  const lines = [
    ["module", box.module],
    ["title", box.title],
    ["value", box.value],
    ["gradient", box.grad],
  ].filter(([, text]) => text);
  box.height = lines.length * LINE_HEIGHT + 10;
  const longestCount = `${box.useCount} of ${box.useCount} contributions`;
  box.width = box.useCount > 1 ? ruler.measureText(longestCount).width + 20 : 0;
  lines.forEach(([kind, text], i) => {
    const y = (i + 1) * LINE_HEIGHT + 1.5 - box.height / 2;
    const line = addShape(box.shape, "text", { class: kind, y });
    line.textContent = text;
    box.width = Math.max(box.width, ruler.measureText(text).width + 20);
    if (kind === "gradient") box.gradientLine = line;
  });
  const { width, height } = box;
  setAttributes(outline, { x: -width / 2, y: -height / 2, width, height });
}

// Colours the graph for the frame `now`.
function paintGraph(now, { phase, box: current }) {
  const drawnAs = data.boxes[current]?.drawnAs;
  boxes.forEach((box, index) => {
    // A box shows its gradient once all contributions have arrived. Until then it counts them.
    const arrived = box.arrivals.filter((frame) => frame <= now).length;
    const isReached = now > lastForward && (arrived === box.useCount || now >= box.backward);
    const counted = arrived ? `${arrived} of ${box.useCount} contributions` : "";
    if (box.gradientLine) box.gradientLine.textContent = isReached ? box.grad : counted;
    const isLit = index === drawnAs || (phase === "totals" && box.kind === "leaf");
    box.shape.classList.toggle("current", isLit);
    box.shape.classList.toggle("waiting", box.forward > now);
    box.shape.classList.toggle("reached", isReached);
  });
  for (const arrow of arrows) {
    const isLit = arrow.reader === current && (phase === "forward" || arrow.hasContribution);
    arrow.shape.classList.toggle("current", isLit);
    if (isLit) byId("arrows").append(arrow.shape); // draw it on top of overlapping arrows
  }
}

function centre(box) {
  const [target, view] = [box.shape, canvas].map((element) => element.getBoundingClientRect());
  canvas.scrollBy(
    target.x + target.width / 2 - view.x - view.width / 2,
    target.y + target.height / 2 - view.y - view.height * 0.6,
  );
}
