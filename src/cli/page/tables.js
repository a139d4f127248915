// The tables of tasks and of kernels. A click on a heading sorts by it.

/** A column has a `name`, a `value` to sort by, and may say how to `show` that. */
function sortableTable(columns, items, taskOf) {
  const rows = new Map(items.map((item) => [item, html("tr", standsFor(taskOf(item)),
    columns.map(({ value, show = String, style = "" }) =>
      html("td", { class: style }, show(value(item), item))))]));
  const body = html("tbody", {}, [...rows.values()]);
  let sortedBy = null;
  const sortBy = (column) => {
    const sign = (sortedBy === column) === (column.style === "number") ? 1 : -1;
    sortedBy = sortedBy === column ? null : column;
    const order = (a, b) => sign * ((a > b) - (a < b));
    items.sort((a, b) => order(column.value(a), column.value(b)));
    for (const item of items) body.append(rows.get(item));
  };
  const headings = columns.map((column) =>
    html("th", { class: column.style ?? "", onclick: () => sortBy(column) }, column.name));
  return html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
}

const numbers = (name, value, show = String) => ({ name, value, show, style: "number" });

/** The columns that any group of tasks has. */
function costColumns(groups) {
  const weight = (group) => sum(group, weightOf);
  const most = largest(groups, weight) || 1;
  const bar = (value, [task]) =>
    html("div", { style: `width:${(100 * value) / most}%;background:${colourOf(task)}` });
  const rate = (key) => (group) => sum(group, (task) => task.timing[key]) / weight(group) / 1e6;
  return [
    { name: "Kind", value: ([task]) => task.title, show: (title, [task]) => [swatch(task), title] },
    numbers(profiled ? "Time" : "Work", weight, weightText),
    numbers("Share", (group) => weight(group) / totalWeight, shareText),
    { name: "", value: weight, show: bar, style: "bar" },
    ...(profiled
      ? [numbers("GFLOP/s", rate("flops"), rateText), numbers("GB/s", rate("bytes"), rateText)]
      : [numbers("Moved", (group) => sum(group, (task) => task.bytes), sizeText)]),
  ];
}

const shapesColumn = {
  name: "Shapes", style: "mono",
  value: ([task]) => `${shapesText(task.inputs.slice(0, 2))} → ${shapesText(task.outputs)}`,
};

function tasksView() {
  const groups = profiled ? groupTasks((task) => task) : tasks.map((task) => [task]);
  const node = { name: "Node", value: ([task]) => task.label, show: (label) => keepEnd(label, 36) };
  const number = numbers("Task", ([task]) => task.task);
  const columns = [number, ...costColumns(groups), node, shapesColumn];
  return sortableTable(columns, groups, ([task]) => task);
}

function kernelsView() {
  const groups = groupTasks((task) => task.kernel);
  const columns = [
    { name: "Kernel", value: ([task]) => task.kernel.slice(0, 12), style: "mono" },
    numbers("Tasks", (group) => group.length), ...costColumns(groups), shapesColumn,
  ];
  return sortableTable(columns, groups, ([task]) => task);
}
