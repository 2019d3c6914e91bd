
// Shows one frame or card at a time, and handles navigation: keys, links, the module tree and the
// search.

// "Whole graph" folds modules until at most this many boxes are left
const OVERVIEW = 16;
const [nav, search] = ["nav", "search"].map(byId);
const isNarrow = () => matchMedia("(max-width: 760px)").matches;
const modules = new Map(); // each path's element in the tree
let current, addressTimer;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Returns the frame of the step with this number. A folded step covers several numbers.
function frameOfStep(number) {
  const holds = ({ phase, address, box }) =>
    phase === numberedPhase && +address <= number && number < +address + data.boxes[box].ops;
  return frames.find(holds);
}

function linkTo(frame, ...children) {
  const onclick = (event) => {
    event.preventDefault();
    jump(frame);
  };
  return make("a", { href: `#${encodeURIComponent(frame.address)}`, onclick }, ...children);
}

// Turns "step 6" into a link, and keeps each number on one line.
function withLinks(text, kind) {
  return text.split(/((?<!time )\bstep \d+|-?[\d.]+e[-+]\d+|-[\d.]+)/).map((part, i) => {
    if (i % 2 === 0) return part;
    const frame = kind !== "code" && part.startsWith("step") && frameOfStep(+part.slice(5));
    return make("span", { className: "number" }, frame ? linkTo(frame, part) : part);
  });
}

function chart({ bars, caption }) {
  const drawn = bars.map(({ step, size, height }) => {
    const frame = frameOfStep(step);
    const bar = frame ? linkTo(frame) : make("span");
    bar.className = height !== null ? "" : size === "0" ? "zero" : "odd";
    bar.style.height = `${6 + 94 * (height ?? (size === "0" ? 0 : 1))}%`;
    return Object.assign(bar, { title: `step ${step}: ${size}`, tabIndex: -1 });
  });
  const odd = bars.some((bar) => bar.height === null) ? " Grey is 0; red is inf or NaN." : "";
  return [make("div", { className: "bars" }, ...drawn), make("small", {}, ...withLinks(caption + odd))];
}

function showRows(rows) {
  const cells = rows.flatMap(([margin, text, kind]) => {
    const parts = kind === "chart" ? chart(data.charts[text]) : withLinks(text, kind);
    const className = text.includes("\n") ? `${kind} matrix` : kind;
    return [make("div", { className: "margin" }, margin), make("div", { className }, ...parts)];
  });
  const hadFocus = byId("rows").contains(document.activeElement);
  byId("rows").replaceChildren(...cells);
  if (hadFocus) byId("panel").focus();
  for (const cell of cells) if (cell.scrollWidth > cell.clientWidth + 1) cell.tabIndex = 0;
}

function show(frame, { scrolls = true } = {}) {
  current = frame;
  const { phase, address, title, rows } = frame;
  const box = data.boxes[frame.box];
  // For a card, the slider moves to the frame in which the tensor's gradient is complete.
  slider.value = phase !== "tensor" ? frames.indexOf(frame) : Math.max(...box.arrivals, box.ops && box.backward);
  document.body.className = phase;
  byId("phase").textContent = phase === numberedPhase ? `step ${address} of ${data.opCount}` : phase;
  slider.setAttribute("aria-valuetext", title);
  byId("title").textContent = title;
  showRows(rows);
  byId("panel").scrollTop = 0;
  paintGraph(slider.valueAsNumber, frame);
  if (scrolls) centre(boxes[box?.drawnAs ?? 0]);
  for (const each of entries) each.link.ariaCurrent = each.frame === frame;
  clearTimeout(addressTimer); // browsers refuse many changes of address in a short time
  addressTimer = setTimeout(() => setAddress("replaceState", frame), 60);
}

function setAddress(how, { address }) {
  const hash = `#${encodeURIComponent(address)}`;
  // A notebook's frame has no address of its own.
  if (location.protocol !== "about:" && location.hash !== hash) history[how](null, "", hash);
}

const step = (index) => show(frames[Math.min(Math.max(index, 0), frames.length - 1)]);

// Jumps to a frame, and adds a history entry so that the browser's Back button undoes the jump.
function jump(frame, options) {
  setAddress("replaceState", current);
  setAddress("pushState", frame);
  if (isNarrow() && nav.offsetParent) {
    showNav(false);
    byId("panel").focus();
  }
  reveal(frame, options);
}

function reveal(frame, options) {
  const box = data.boxes[frame.box];
  for (const path of box ? [...box.path, ...box.own] : []) folded.delete(path);
  if (box && boxes[box.drawnAs].opens) refold();
  else foldTree();
  show(frame, options);
}

function foldTree() {
  for (const [path, details] of modules) details.open = !folded.has(path);
}

function refold() {
  foldTree();
  drawGraph();
  for (const box of boxes) {
    box.shape.onclick = () => (box.opens ? toggle(box.opens, box) : jump(box.frame, { scrolls: false }));
    box.shape.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      box.shape.onclick();
    };
  }
}

function toggle(path, clicked) {
  if (!folded.delete(path)) folded.add(path);
  refold();
  paintGraph(slider.valueAsNumber, current);
  const inside = data.boxes.filter((box) => [...box.path, ...box.own].includes(path));
  const first = inside.find((box) => box.forward >= clicked?.forward) ?? inside[0];
  if (clicked) boxes[first.drawnAs].shape.focus({ preventScroll: true });
  centre(boxes[first.drawnAs]);
}

// Folds the modules, innermost first, until few boxes are left. The outermost stay open.
function foldToOverview() {
  const deepest = Math.max(...data.boxes.map((box) => box.path.length));
  for (let depth = deepest - 1; depth > 0 && groupBoxes().length > OVERVIEW; depth--) {
    for (const { path } of data.boxes) if (path[depth]) folded.add(path[depth]);
  }
}

// The tree and the search list each op, and each tensor that has a gradient.
const entries = [...frames.filter(({ phase }) => phase === numberedPhase), ...cards]
  .filter(({ box }) => data.boxes[box].kind !== "constant")
  .sort((a, b) => a.box - b.box)
  .map((frame) => {
    const { path, own } = data.boxes[frame.box];
    return { frame, path: [...path, ...own], link: linkTo(frame, frame.title) };
  });

function buildTree() {
  for (const { path, link } of entries) {
    let parent = byId("tree");
    path.forEach((name, depth) => {
      if (!modules.has(name)) {
        const onclick = (event) => {
          event.preventDefault();
          toggle(name);
        };
        const short = name.startsWith(`${path[depth - 1]}.`) ? name.slice(path[depth - 1].length + 1) : name;
        modules.set(name, parent.appendChild(make("details", {}, make("summary", { onclick }, short))));
      }
      parent = modules.get(name);
    });
    parent.append(link);
  }
}

function showNav(isShown) {
  nav.hidden = !isShown;
  byId("modules").ariaExpanded = isShown;
}

function find() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const text = ({ frame, path }) => `${frame.title} ${path.at(-1) ?? ""}`.toLowerCase();
  const found = entries.filter((entry) => words.every((word) => text(entry).includes(word)));
  const links = found.map(({ frame, path }) => linkTo(frame, frame.title, make("small", {}, path.at(-1) ?? "")));
  byId("found").replaceChildren(...(words.length ? [make("small", {}, `${found.length} found`), ...links] : []));
  byId("tree").hidden = words.length > 0;
  showNav(true);
}

function showAddressed() {
  const wanted = location.hash.slice(1);
  const isIt = ({ address }) => encodeURIComponent(address) === wanted;
  reveal([...frames, ...cards].find(isIt) ?? frameOfStep(+wanted) ?? frames[0]);
}

if (!data.hasBackward) document.title = "The forward pass, step by step";
byId("notes").textContent = data.notes.join(" ");
slider.max = frames.length - 1;
slider.oninput = () => step(slider.valueAsNumber);
byId("previous").onclick = () => step(slider.valueAsNumber - 1);
byId("next").onclick = () => step(slider.valueAsNumber + 1);
byId("modules").onclick = () => showNav(nav.hidden);
byId("zoom").onclick = () => {
  const isWhole = graph.classList.toggle("whole");
  byId("zoom").ariaPressed = isWhole;
  if (isWhole) foldToOverview();
  refold();
  (isWhole ? show : reveal)(current);
};
search.oninput = find;
search.onkeydown = (event) => {
  if (event.key === "Enter") byId("found").querySelector("a")?.click();
};
document.onkeydown = (event) => {
  // The search and a matrix that is cut off need these keys themselves.
  if (event.target.matches("#search, #rows > *") || event.altKey || event.ctrlKey || event.metaKey) return;
  const now = slider.valueAsNumber;
  const wanted = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: frames.length }[event.key];
  if (event.key === "/") search.select();
  else if (wanted !== undefined) step(wanted);
  else return;
  event.preventDefault();
};
window.onhashchange = showAddressed;

buildTree();
for (const path of data.boxes.flatMap((box) => box.own)) folded.add(path);
showNav(modules.size > 1 && innerWidth > 1100);
if (data.boxes.length > 3 * OVERVIEW) foldToOverview();
refold();
showAddressed();
