// The search, slider and list of a network's figure.

function controlNetwork(figure) {
  const { nodes, edges, clear } = embedded(".graph", figure);
  // Edges are drawn weakest first, so that the strongest lie on top.
  const lines = all(".edges_marks > path", figure).reverse();
  const [dots, labels] = [".nodes_marks > *", ".labels_marks > *"].map((selector) => all(selector, figure));
  const search = element("input", { type: "search", placeholder: "a condition" });
  const slider = element("input", { type: "range", min: 1, max: edges.length, value: clear });
  const status = element("output");
  const showAll = element("button", {}, "Show all");
  const neighbours = element("ul", { className: "neighbours" });
  let focus = null;

  function update() {
    const query = search.value.trim();
    const matches = query ? conditionsLike(query) : [];
    const isFound = (node) => (query ? matches.some(({ code }) => nodes[node].includes(code)) : node === focus);
    const found = new Set([...nodes.keys()].filter(isFound));
    const isNarrowed = query !== "" || focus !== null;
    const near = new Set(found);
    const shown = edges.filter(([source, target], index) => {
      const isShown = index < slider.valueAsNumber && (!isNarrowed || found.has(source) || found.has(target));
      lines[index].style.display = isShown ? "" : "none";
      if (index >= clear) lines[index].style.opacity = isNarrowed ? 0.5 : 0.25;
      if (isShown) near.add(source).add(target);
      return isShown;
    });
    for (const marks of [dots, labels])
      marks.forEach((drawn, node) => {
        drawn.classList.toggle("dim", isNarrowed && !near.has(node));
        drawn.classList.toggle("found", found.has(node));
      });
    const weakest = edges[slider.valueAsNumber - 1]?.[2];
    const absent = matches.length ? `${matches[0].label} was studied, but is not in this network` : "Nothing matches";
    const count = `${shown.length} of ${edges.length}` + (slider.valueAsNumber < edges.length ? `, ${weakest}` : "");
    status.value = query && !found.size ? absent : edges.length ? count : "";
    showAll.hidden = !isNarrowed && shown.length === edges.length;
    const listed = isNarrowed ? lines.filter((line) => !line.style.display) : [];
    neighbours.replaceChildren(...listed.map((line) => element("li", {}, line.getAttribute("aria-label"))));
  }

  // A focus or a search starts from all of a node's edges, however weak.
  function narrow(node, query, most = node === null && !query ? clear : edges.length) {
    [focus, search.value, slider.value] = [node, query, most];
    update();
  }

  for (const marks of [dots, labels])
    marks.forEach((drawn, node) => (drawn.onclick = () => narrow(focus === node ? null : node, "")));
  search.oninput = () => narrow(null, search.value);
  showAll.onclick = () => narrow(null, "", edges.length);
  slider.oninput = update;
  const strength = element("label", { hidden: edges.length < 2 }, "Strongest links", slider);
  const controls = element("div", { className: "controls" }, element("label", {}, "Find", search), strength, status, showAll);
  figure.querySelector(".canvas").before(controls);
  const hint = element("span", { className: "hint", hidden: !edges.length }, " Click a name to see only its links.");
  figure.querySelector("figcaption").append(hint);
  figure.append(neighbours);
  update();
}

all("figure.network").forEach(controlNetwork);
