"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Tables

function enliven(card) {
  const body = card.querySelector("tbody");
  const [input, count, more] = ["input", "output", ".more"].map((part) => card.querySelector(part));
  const rows = [...body.rows];
  const words = new Map(rows.map((row) => [row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase()]));
  let limit = Number(card.dataset.limit);

  function refresh() {
    const wanted = (input?.value ?? "").toLowerCase().split(/\s+/);
    // "#12" is the row whose first cell is 12.
    const has = (row, word) => (/^#\d+$/.test(word) ? `#${row.cells[0].textContent}` === word : words.get(row).includes(word));
    const found = rows.filter((row) => wanted.every((word) => has(row, word)));
    const shown = found.slice(0, limit);
    shown.forEach((row) => (row.hidden = false));
    body.replaceChildren(...shown);
    if (count) count.textContent = `${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}`;
    if (more) more.hidden = found.length <= limit;
  }

  const headings = all("th", card);
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const order = new Intl.Collator("en", { numeric: true });
      rows.sort((first, second) => {
        const [a, b] = [first.cells[column], second.cells[column]];
        // Empty cells go last in both directions.
        if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
        const numbers = a.dataset.n - b.dataset.n;
        return sign * (Number.isNaN(numbers) ? order.compare(a.textContent, b.textContent) : numbers);
      });
      refresh();
    }),
  );
  input?.addEventListener("input", refresh);
  more?.addEventListener("click", () => {
    limit = Math.max(100, limit * 2);
    refresh();
  });
  refresh();
}

function showTrial(id) {
  const input = document.querySelector("#trial-table input");
  input.value = `#${id}`;
  input.dispatchEvent(new Event("input"));
  input.scrollIntoView({ block: "center", behavior: "smooth" });
}

// Charts

function fillMatrix(trace, plot) {
  const { classes, cells, totals, labels } = trace.meta;
  const counts = classes.map(() => classes.map(() => 0));
  for (const [row, column, count] of cells) counts[row][column] = count;
  trace.z = counts.map((line, row) => line.map((count) => count / (totals[row] || 1)));
  trace.hoverinfo = "text";
  trace.hovertext = counts.map((line, row) =>
    line.map((count, column) => `${classes[row]} → ${classes[column]}<br>${count} of ${totals[row]}`),
  );
  if (labels.length) {
    trace.text = counts.map((line) => line.map(() => ""));
    for (const [row, column, label] of labels) trace.text[row][column] = label;
    trace.texttemplate = "%{text}";
    trace.textfont = { size: plot.clientWidth < 420 ? 10 : 12 };
  }
}

const hiddenIn = (chart) => all('.legend [aria-pressed="false"]', chart).map((key) => key.dataset.series);

async function draw(plot) {
  if (plot.data || !plot.clientWidth) return;
  const figure = data.figures[plot.id];
  const hidden = hiddenIn(plot.closest(".chart"));
  for (const trace of figure.data) {
    if (trace.type === "heatmap") fillMatrix(trace, plot);
    if (trace.customdata) trace.text = trace.customdata.map((id) => data.trials[id]);
    trace.visible = !hidden.includes(trace.legendgroup);
  }
  // On a touch screen, a drag must scroll the page.
  const touch = matchMedia("(hover: none)").matches;
  if (touch) figure.layout.dragmode = false;
  await Plotly.newPlot(plot, figure.data, figure.layout, {
    responsive: true,
    displaylogo: false,
    showTips: false,
    typesetMath: false,
    displayModeBar: touch ? false : "hover",
    modeBarButtons: [["toImage", "autoScale2d", "resetScale2d"]],
    toImageButtonOptions: { filename: plot.id, scale: 2 },
  });
  plot.on("plotly_click", ({ points }) => touch || points[0].customdata === undefined || showTrial(points[0].customdata));
}

const nearby = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "400px" },
);

function toggleSeries(key) {
  key.setAttribute("aria-pressed", key.getAttribute("aria-pressed") !== "true");
  const chart = key.closest(".chart");
  const hidden = hiddenIn(chart);
  for (const plot of all(".plot", chart).filter((plot) => plot.data)) {
    Plotly.restyle(plot, { visible: plot.data.map((trace) => !hidden.includes(trace.legendgroup)) });
  }
}

function chooseTab(chosen) {
  for (const tab of chosen.parentElement.children) {
    tab.setAttribute("aria-pressed", tab === chosen);
    document.getElementById(tab.dataset.tab).hidden = tab !== chosen;
  }
  // The window may have changed while they were hidden.
  all(`#${chosen.dataset.tab} .plot`).forEach((plot) => plot.data && Plotly.Plots.resize(plot));
}

async function copy(button) {
  const code = button.previousElementSibling;
  // Selected as well, since a page served over plain HTTP has no clipboard.
  getSelection().selectAllChildren(code);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

const clicks = { ".legend button": toggleSeries, ".tabs button": chooseTab, ".copy": copy };
for (const [selector, act] of Object.entries(clicks)) {
  all(selector).forEach((button) => button.addEventListener("click", () => act(button)));
}
all('.tabs [aria-pressed="true"]').forEach(chooseTab);
all(".grid").forEach(enliven);
all(".plot").forEach((plot) => nearby.observe(plot));
addEventListener("beforeprint", () => all(".plot").forEach(draw));
