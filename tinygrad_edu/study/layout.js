// Lays a graph out in rows, with the inputs on top and the result at the bottom.

const GAP = 18;
const ROW_GAP = 34;

// Gives each box an x and a y, and each arrow the points that it passes. Returns the total size.
// The boxes come in forward order, with a width and a height.
function layOut(boxes, arrows) {
  for (const box of boxes) Object.assign(box, { above: [], below: [], bends: [], incoming: [] });
  for (const arrow of arrows) boxes[arrow.to].incoming.push(arrow);
  assignRows(boxes, arrows);
  const rows = [];
  for (const box of boxes) (rows[box.row] ??= []).push(box);

  // An arrow bends in each row that it passes. Arrows from one box share their bends.
  for (const arrow of arrows) {
    const [start, end] = [boxes[arrow.from], boxes[arrow.to]];
    arrow.stops = [start];
    for (let row = start.row + 1; row < end.row; row++) {
      if (!start.bends[row]) {
        start.bends[row] = { row, width: 0, height: 0, above: [], below: [] };
        (rows[row] ??= []).push(start.bends[row]);
        link(arrow.stops.at(-1), start.bends[row]);
      }
      arrow.stops.push(start.bends[row]);
    }
    link(arrow.stops.at(-1), end);
    arrow.stops.push(end);
  }
  return place(rows.filter(Boolean));
}

function link(upper, lower) {
  upper.below.push(lower);
  lower.above.push(upper);
}

// Each op goes in the row below its inputs. A chain that starts at leaves then moves down, to just
// above the first op that uses it.
function assignRows(boxes, arrows) {
  for (const box of boxes) {
    const inputs = box.incoming.map((arrow) => boxes[arrow.from]);
    const ops = inputs.filter((input) => input.row > 0);
    box.row = Math.max(-1, ...inputs.map((input) => input.row)) + 1;
    box.sinks = ops.length < 2 && ops.every((op) => op.sinks);
  }
  for (let i = boxes.length - 1; i >= 0; i--) {
    const users = arrows.filter((arrow) => arrow.from === i).map((arrow) => boxes[arrow.to].row);
    if (boxes[i].sinks && users.length) boxes[i].row = Math.min(...users) - 1;
  }
}

const mean = (numbers) => numbers.reduce((a, b) => a + b) / numbers.length;

function place(rows) {
  for (const item of rows.flat()) item.x = 0;
  // Sweep up and down, moving each item toward its neighbours. The first sweeps also reorder.
  for (let sweep = 0; sweep < 30; sweep++) {
    const upward = sweep % 2 === 0;
    for (const row of upward ? [...rows].reverse() : rows) {
      for (const item of row) {
        const oneSide = upward ? item.below : item.above;
        const near = sweep < 9 ? oneSide : [...item.above, ...item.below];
        // A slight pull to the middle keeps a long graph from drifting sideways.
        item.targetX = 0.93 * (near.length ? mean(near.map((other) => other.x)) : item.x);
      }
      if (sweep < 20) row.sort((a, b) => a.targetX - b.targetX);
      spread(row);
    }
  }
  straighten(rows);

  const items = rows.flat();
  const left = items.reduce((x, item) => Math.min(x, item.x - item.width / 2), Infinity) - GAP;
  const right = items.reduce((x, item) => Math.max(x, item.x + item.width / 2), -Infinity) + GAP;
  let top = GAP;
  for (const row of rows) {
    const rowHeight = Math.max(...row.map((item) => item.height));
    const y = top + rowHeight / 2;
    for (const item of row) Object.assign(item, { x: item.x - left, y, rowHeight });
    top += rowHeight + ROW_GAP;
  }
  return { width: right - left, height: top - ROW_GAP + GAP };
}

// Aligns each item with its neighbour above or below, if it has only one and there is room.
function straighten(rows) {
  for (const side of ["above", "below", "above"]) {
    for (const row of side === "above" ? rows : [...rows].reverse()) {
      row.forEach((item, i) => {
        const [other, ...more] = item[side];
        if (!other || more.length || other[side === "above" ? "below" : "above"].length > 1) return;
        const clearance = (next) => (next.width + item.width) / 2 + GAP / 2;
        const fitsLeft = !row[i - 1] || other.x - row[i - 1].x >= clearance(row[i - 1]);
        const fitsRight = !row[i + 1] || row[i + 1].x - other.x >= clearance(row[i + 1]);
        if (fitsLeft && fitsRight) item.x = other.x;
      });
    }
  }
}

// Puts a row's items as near as possible to their target positions. Items that would overlap move
// together.
function spread(row) {
  const blocks = [];
  let offset = 0;
  for (const item of row) {
    item.offset = offset + item.width / 2;
    offset += item.width + GAP;
    let block = { items: [item], shift: item.targetX - item.offset };
    while (blocks.length && blocks.at(-1).shift > block.shift) {
      const items = [...blocks.pop().items, ...block.items];
      block = { items, shift: mean(items.map((each) => each.targetX - each.offset)) };
    }
    blocks.push(block);
  }
  for (const { items, shift } of blocks) for (const item of items) item.x = shift + item.offset;
}

// Returns an arrow's SVG path, which is straight through each row and curved between rows.
function pathOf(arrow) {
  const [start, end] = [arrow.stops[0], arrow.stops.at(-1)];
  // Arrows into one box end side by side, so that x * x shows two arrows.
  const landing = [...end.incoming].sort((a, b) => a.stops.at(-2).x - b.stops.at(-2).x);
  const offset = (landing.indexOf(arrow) + 0.5) / landing.length - 0.5;
  let path = `M${start.x},${start.y + start.height / 2 + 1}`;
  arrow.stops.slice(1).forEach((to, i) => {
    const from = arrow.stops[i];
    const x = to.x + offset * to.width * 0.7;
    const [top, bottom] = [from.y + from.rowHeight / 2 + 6, to.y - to.rowHeight / 2 - 6];
    const middle = (top + bottom) / 2;
    path += `V${top}C${from.x},${middle} ${x},${middle} ${x},${bottom}`;
  });
  return `${path}V${end.y - end.height / 2 - 1}`;
}
