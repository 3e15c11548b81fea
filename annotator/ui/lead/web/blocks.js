// A part of a report. The server's templates have escaped all of its text.

/** Draws each chart from its Vega-Lite specification. Vega is loaded only if there is one. */
function drawCharts(root, vega) {
  for (const place of root.querySelectorAll("[data-chart]")) {
    // A chart in a tab that is closed, or far down the page, waits until it is wanted.
    const watcher = new IntersectionObserver(
      async (entries) => {
        if (!entries.some((entry) => entry.isIntersecting)) return;
        watcher.disconnect();
        const [load] = Object.values(await import(new URL(vega, document.baseURI).href));
        const { embed } = await load();
        const options = { mode: "vega-lite", renderer: "svg", actions: false, tooltip: false };
        const drawn = await embed(document.createElement("div"), JSON.parse(place.dataset.chart), options);
        place.replaceChildren(drawn.view.container().querySelector("svg"));
        drawn.finalize();
      },
      { rootMargin: "100%" },
    );
    watcher.observe(place);
  }
}

export default function mountBlocks({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(":scope > .blocks") ?? document.createElement("div");
  root.className = "blocks";
  if (root.drawn !== data.html) {
    root.innerHTML = root.drawn = data.html;
    drawCharts(root, data.vega);
  }
  root.onclick = ({ target }) => {
    const pick = target.closest("[data-pick]")?.dataset.pick;
    if (pick) setTriggerValue("pick", JSON.parse(pick));
  };
  if (!root.isConnected) parentElement.append(root);
}
