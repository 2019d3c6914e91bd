
// Shows one frame or card at a time, and handles navigation: keys, links, the module tree and the
// search.

// "Whole graph" folds modules until at most this many boxes are left
const OVERVIEW = 16;
const [nav, search] = ["nav", "search"].map(byId);
const isNarrow = () => matchMedia("(max-width: 760px)").matches;
const modules = new Map(); // each path's element in the tree
let current, addressTimer;
let followed = []; // the groups that were opened only to show the current step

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
  const drawn = bars.map(({ step, timeStep, size, height }) => {
    const frame = frameOfStep(step);
    const bar = frame ? linkTo(frame) : make("span");
    bar.className = height !== null ? "" : size === "0" ? "zero" : "odd";
    bar.style.height = `${6 + 94 * (height ?? (size === "0" ? 0 : 1))}%`;
    const time = timeStep === null ? "" : `, time step ${timeStep}`;
    return Object.assign(bar, { title: `step ${step}${time}: ${size}`, tabIndex: -1 });
  });
  const odd = bars.some((bar) => bar.height === null) ? " Grey is 0; red is inf or NaN." : "";
  const ends = [bars[0], bars.at(-1)].filter((bar) => bar && bar.timeStep !== null);
  const labels = ends.length < 2 ? [] : ends.map((bar) => make("small", {}, `time step ${bar.timeStep}`));
  const plot = [make("div", { className: "bars" }, ...drawn), make("div", { className: "axis" }, ...labels)];
  return [make("div", { className: "plot" }, ...plot), make("small", {}, ...withLinks(caption + odd))];
}

function showRows(rows) {
  let isGradient = false; // a phone shows the rows from the gradient on first
  const cells = rows.flatMap(([margin, text, kind, table, array = null]) => {
    isGradient ||= kind === "gradient";
    const parts = kind === "chart" ? chart(data.charts[text]) : [make("p", {}, ...withLinks(text, kind))];
    if (table) parts.push(wrappingTable(table));
    if (array !== null) parts.push(...heatMap(data.arrays[array]));
    const pair = [make("div", { className: "margin" }, margin), make("div", { className: kind }, ...parts)];
    for (const cell of pair) cell.classList.toggle("first", isGradient);
    return pair;
  });
  const hadFocus = byId("rows").contains(document.activeElement);
  byId("rows").replaceChildren(...cells);
  fillTables();
  if (hadFocus) byId("panel").focus();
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
  byId("unknown").textContent = "";
  const time = box?.ops ? box.times.slice(-1) : [];
  showRows([...time.map((text) => ["loop", text, "prose"]), ...rows]);
  byId("panel").scrollTop = 0;
  paintGraph(slider.valueAsNumber, frame);
  if (scrolls) centre(boxes[box?.drawnAs ?? 0]);
  markInTree();
  clearTimeout(addressTimer); // browsers refuse many changes of address in a short time
  addressTimer = setTimeout(() => setAddress("replaceState", frame), 60);
}

// Marks the current op in the tree, in the forward pass too, and scrolls to it.
function markInTree() {
  const frame = current.phase === "tensor" ? current : data.boxes[current.box]?.frame;
  for (const entry of entries) {
    entry.link.ariaCurrent = entry.frame === frame;
    if (entry.frame !== frame) continue;
    for (const path of entry.path) modules.get(path).open = true;
    const [place, view] = [entry.link, nav].map((element) => element.getBoundingClientRect());
    const isOutside = place.top < view.top || place.bottom > view.bottom;
    if (place.height && isOutside) nav.scrollBy(0, place.top - view.top - view.height / 2);
  }
}

function setAddress(how, { address }) {
  const hash = `#${encodeURIComponent(address)}`;
  // A notebook's frame has no address of its own.
  if (location.protocol !== "about:" && location.hash !== hash) history[how](null, "", hash);
}

function step(index) {
  const frame = frames[Math.min(Math.max(index, 0), frames.length - 1)];
  if (!graph.classList.contains("whole")) return reveal(frame);
  foldTree();
  show(frame);
}

// Jumps to a frame, and adds a history entry so that the browser's Back button undoes the jump.
function jump(frame, options) {
  setAddress("replaceState", current);
  setAddress("pushState", frame);
  const wasSearching = byId("tree").hidden;
  showFound([]);
  if (isNarrow() && !nav.hidden) showNav(false);
  // The search would keep the arrow keys, and a link that is now hidden cannot keep the focus.
  if (wasSearching || !document.activeElement.getClientRects().length) byId("panel").focus();
  reveal(frame, options);
}

// Shows a frame with its box in view. It opens the groups around that box, and folds again those
// that it opened for the frame before.
function reveal(frame, options) {
  const box = data.boxes[frame.box];
  const needed = box ? [...box.groups, ...box.own] : [];
  const left = followed.filter((path) => !needed.includes(path));
  const entered = needed.filter((path) => folded.has(path));
  for (const path of left) folded.add(path);
  for (const path of entered) folded.delete(path);
  followed = [...followed.filter((path) => needed.includes(path)), ...entered];
  if (left.length || entered.length) {
    const hadFocus = graph.contains(document.activeElement);
    refold();
    if (hadFocus && box) boxes[box.drawnAs].shape.focus({ preventScroll: true });
    show(frame);
  } else {
    foldTree();
    show(frame, options);
  }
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
  followed = followed.filter((other) => other !== path);
  refold();
  paintGraph(slider.valueAsNumber, current);
  const inside = data.boxes.filter((box) => [...box.groups, ...box.own].includes(path));
  const first = inside.find((box) => box.forward >= clicked?.forward) ?? inside[0];
  if (clicked) boxes[first.drawnAs].shape.focus({ preventScroll: true });
  centre(boxes[first.drawnAs]);
}

// Folds the time steps and then the modules, innermost first, until few boxes are left. The
// outermost modules stay open, and so do those that run inside a time step.
function foldToOverview() {
  for (const path of followed.splice(0)) folded.add(path);
  if (groupBoxes().length > OVERVIEW) for (const name of data.boxes.flatMap((box) => box.times)) folded.add(name);
  const inLoops = new Set(data.boxes.flatMap((box) => (box.times.length ? box.path : [])));
  const deepest = Math.max(...data.boxes.map((box) => box.path.length));
  for (let depth = deepest - 1; depth > 0 && groupBoxes().length > OVERVIEW; depth--) {
    for (const { path } of data.boxes) if (path[depth] && !inLoops.has(path[depth])) folded.add(path[depth]);
  }
}

// The tree and the search list each op, and each tensor that has a gradient.
const entries = [...frames.filter(({ phase }) => phase === numberedPhase), ...cards]
  .filter(({ box }) => data.boxes[box].kind !== "constant")
  .sort((a, b) => a.box - b.box)
  .map((frame) => {
    const { path, own, times } = data.boxes[frame.box];
    const time = times.slice(-1).map((name) => make("small", {}, name));
    return { frame, path: [...path, ...own], link: linkTo(frame, frame.title, ...time) };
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
  if (!current) return;
  markInTree();
  centre(boxes[data.boxes[current.box]?.drawnAs ?? 0]);
}

// The results of a search take the place of the tree.
function showFound(elements) {
  byId("found").replaceChildren(...elements);
  byId("tree").hidden = elements.length > 0;
}

function find() {
  if (!search.value.trim()) return showFound([]);
  const links = matches(search.value, entries).map(({ frame, path }) => {
    const place = [...path.slice(-1), ...data.boxes[frame.box].times.slice(-1)];
    return linkTo(frame, frame.title, make("small", {}, place.join(", ")));
  });
  showFound([make("small", {}, `${links.length} found`), ...links]);
  showNav(true);
  nav.scrollTop = 0;
}

function showAddressed() {
  let wanted = location.hash.slice(1);
  try {
    wanted = decodeURIComponent(wanted);
  } catch {} // a lone % stays as it is
  const frame = [...frames, ...cards].find(({ address }) => address === wanted) ?? frameOfStep(+wanted);
  reveal(frame ?? frames[0]);
  if (frame || !wanted) return;
  const steps = frames.filter(({ phase }) => phase === numberedPhase);
  const first = Math.min(...steps.map(({ address }) => +address));
  const last = Math.max(...steps.map(({ address, box }) => +address + data.boxes[box].ops - 1));
  const known = steps.length ? ` Its steps go from #${first} to #${last}.` : "";
  byId("unknown").textContent = `This page has no #${wanted}, so it shows the start.${known}`;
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
  if (isNarrow()) showNav(false);
  if (isWhole) foldToOverview();
  refold();
  (isWhole ? show : reveal)(current);
};
search.oninput = search.onfocus = find;
search.onkeydown = (event) => {
  if (event.key === "Enter") byId("found").querySelector("a")?.click();
  if (event.key === "Escape") {
    showFound([]);
    byId("panel").focus();
  }
};
document.onkeydown = (event) => {
  // While the search holds text, it needs these keys itself.
  if ((event.target === search && search.value) || event.altKey || event.ctrlKey || event.metaKey) return;
  const now = slider.valueAsNumber;
  const wanted = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: frames.length }[event.key];
  if (event.key === "/") search.select();
  else if (wanted !== undefined) step(wanted);
  else return;
  event.preventDefault();
};
window.onhashchange = showAddressed;
window.onresize = fillTables;

buildTree();
for (const path of data.boxes.flatMap((box) => box.own)) folded.add(path);
showNav(modules.size > 1 && innerWidth > 1100);
if (data.boxes.length > 3 * OVERVIEW) foldToOverview();
refold();
showAddressed();
