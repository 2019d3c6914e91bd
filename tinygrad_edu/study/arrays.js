// Draws arrays: a table of numbers that is never cut off, and a heat map.

// Returns a table whose first column holds labels. Columns that do not fit continue below, since
// a number that is cut off reads as another number.
function wrappingTable(cells) {
  const holder = make("div", { className: "table" });
  holder.fill = () => {
    const widths = cells[0].map((_, j) =>
      cells.reduce((widest, row) => Math.max(widest, ruler.measureText(`${row[j] ?? ""} `).width + 4), 0),
    );
    const blocks = [];
    let room = 0;
    for (let j = 1; j < widths.length; j++) {
      if (widths[j] > room) {
        blocks.push([0]);
        room = holder.clientWidth - widths[0];
      }
      blocks.at(-1).push(j);
      room -= widths[j];
    }
    const cell = (row, j) => make(j && row[0] ? "td" : "th", {}, row[j] ?? "");
    const table = (columns) =>
      make("table", {}, ...cells.map((row) => make("tr", {}, ...columns.map((j) => cell(row, j)))));
    holder.replaceChildren(...blocks.map(table));
  };
  return holder;
}

function fillTables() {
  const width = byId("rows").clientWidth;
  for (const holder of byId("rows").querySelectorAll(".table")) holder.fill();
  if (byId("rows").clientWidth < width) fillTables(); // the tables made a scroll bar appear
}

// Returns the index of a row, counted over all axes but the last.
function indexOfRow(row, shape) {
  const index = [];
  for (const size of shape.slice(0, -1).reverse()) {
    index.unshift(row % size);
    row = Math.floor(row / size);
  }
  return index;
}

// Returns a heat map with a row for each vector along the last axis, and a button for the numbers.
function heatMap({ shape, part, numbers }) {
  const texts = numbers.split(" ");
  const values = texts.map((text) => (text === "True" ? 1 : text === "False" ? 0 : +text));
  const largest = Math.max(0, ...values.filter(Number.isFinite).map(Math.abs));
  const [width, height] = [shape.at(-1), texts.length / shape.at(-1)];
  const map = make("canvas", { width, height, className: "heat", role: "img", ariaLabel: "Heat map" });
  const image = new ImageData(width, height);
  values.forEach((value, i) => {
    const full = value < 0 ? [24, 84, 176] : [196, 60, 10];
    const mixed = full.map((channel) => 255 + ((channel - 255) * Math.abs(value)) / (largest || 1));
    image.data.set([...(Number.isFinite(value) ? mixed : [0, 0, 0]), 255], 4 * i);
  });
  map.getContext("2d").putImageData(image, 0, 0);
  map.style.width = `min(100%, ${16 * width}px)`;
  map.style.height = `${Math.min(12 * height, 96)}px`;
  map.onmousemove = ({ offsetX, offsetY }) => {
    const at = (offset, length, count) => Math.min(Math.floor((offset / length) * count), count - 1);
    const [i, j] = [at(offsetY, map.clientHeight, height), at(offsetX, map.clientWidth, width)];
    map.title = `[${[...indexOfRow(i, shape), j].join(", ")}]: ${texts[i * width + j]}`;
  };

  const scale = largest ? `Blue is -${largest}, red is ${largest}.` : "White is 0.";
  const odd = values.every(Number.isFinite) ? "" : " Black is inf or NaN.";
  const cropped = part && ` This is only the part ${part}.`;
  const details = make("details", {}, make("summary", {}, "Numbers"));
  details.ontoggle = () => {
    if (details.querySelector(".table")) return;
    const cells = Array.from({ length: height }, (_, i) => [
      indexOfRow(i, shape).join(", ") || " ",
      ...texts.slice(i * width, (i + 1) * width),
    ]);
    details.append(wrappingTable([["", ...Array(width).keys()], ...cells]));
    fillTables();
  };
  return [map, make("small", {}, ...withLinks(scale + odd + cropped)), details];
}
