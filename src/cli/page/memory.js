// The memory plan: each buffer as a block, from the first task that uses it to the last.

const PLOT = { width: 1000, left: 64, right: 14, top: 14, bottom: 26 };

const AREAS = {
  local: ["Workspace", "Each block is a buffer at its offset. The line is the total in use."],
  held: ["Pool", "Buffers that outlive their stage. They are stacked only in this picture."],
  output: ["Outputs", "The caller's memory, which tasks write into."],
};
const blocksIn = (area) => data.memory.blocks.filter((block) => block.area === area);
const extentOf = (blocks) => largest(blocks, (block) => block.offset + block.bytes);

/** Where each task starts, and the last one ends, from 0 to 1. */
function taskEdges() {
  const edges = [0];
  for (const task of tasks) {
    edges.push(edges.at(-1) + (profiled ? weightOf(task) / totalWeight : 1 / tasks.length));
  }
  return edges;
}

const label = (x, y, anchor, text) =>
  svg("text", { class: "faint", x, y, "text-anchor": anchor }, text);

function memoryPlot(blocks, height) {
  const edges = taskEdges();
  const extent = extentOf(blocks);
  const across = (share) => PLOT.left + share * (PLOT.width - PLOT.left - PLOT.right);
  const x = (position) => across(edges[position]);
  const y = (bytes) => PLOT.top + (1 - bytes / extent) * (height - PLOT.top - PLOT.bottom);
  const changes = edges.map(() => 0);
  for (const block of blocks) {
    changes[block.first] += block.bytes;
    changes[block.last + 1] -= block.bytes;
  }
  let live = 0;
  const line = tasks.map((_, i) => `V${y((live += changes[i]))}H${x(i + 1)}`).join("");
  const steps = height > 200 ? [0, 0.25, 0.5, 0.75, 1] : [0, 1];
  const moment = (share) => (profiled ? timeText(share * totalWeight)
    : `task ${tasks[Math.min(Math.floor(share * tasks.length), tasks.length - 1)].task}`);
  return svg("svg", { class: "plot", viewBox: `0 0 ${PLOT.width} ${height}` },
    steps.map((share) => [
      svg("path", { class: "rule", d: `M${across(0)},${y(share * extent)}H${across(1)}` }),
      label(PLOT.left - 6, y(share * extent) + 4, "end", sizeText(share * extent)),
      label(across(share), height - 9, share < 1 ? "middle" : "end", moment(share)),
    ]),
    blocks.map((block) => {
      const writer = tasks[block.first];
      const top = y(block.offset + block.bytes);
      return svg("rect", {
        ...standsFor(writer, "block"), fill: colourOf(writer), x: x(block.first), y: top,
        width: Math.max(x(block.last + 1) - x(block.first), 1),
        height: Math.max(y(block.offset) - top, 1),
      }, svg("title", {}, `${block.name || writer.label}\n${sizeText(block.bytes)}, ` +
        `tasks ${writer.task} to ${tasks[block.last].task}`));
    }),
    svg("path", { class: "live", d: `M${x(0)},${y(0)}${line}` }));
}

function memoryView() {
  const { unknown } = data.memory;
  const plots = Object.entries(AREAS).map(([area, [title, explanation]]) => {
    const blocks = blocksIn(area);
    return blocks.length === 0 ? null : html("div", { class: "sheet" },
      html("h2", {}, `${title}: ${sizeText(extentOf(blocks))}`),
      html("p", { class: "faint" }, explanation), memoryPlot(blocks, area === "local" ? 420 : 110));
  });
  return html("div", {}, plots, unknown === 0 ? null : html("p", { class: "sheet faint" },
    `Buffers that are left out, since their sizes depend on data: ${unknown}.`));
}
