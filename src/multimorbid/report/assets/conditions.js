// Finding a condition by its name, its code or a synonym, and showing its view.

const conditions = all(".view").map((view) => ({
  view,
  code: view.dataset.code,
  label: view.querySelector("summary span").textContent,
  terms: JSON.parse(view.dataset.terms),
}));

// Best first. "MI" is in many words, so a short query that is some condition's term finds only those.
function conditionsLike(typed) {
  const query = typed.trim().toLowerCase().replaceAll("’", "'");
  const category = query.match(/^([a-z]\d\d)\.?\d+$/)?.[1];
  const exact = conditions.filter(({ terms }) => terms.includes(query) || terms.includes(category));
  if (exact.length && query.length <= 3) return exact;
  const named = conditions.filter(({ terms }) => terms[0].includes(query));
  return [...new Set([...exact, ...named, ...conditions.filter(({ terms }) => terms.some((term) => term.includes(query)))])];
}

function controlViews(views) {
  const SUGGESTIONS = 8;
  const search = element("input", { type: "search", placeholder: "A name, a code or a synonym" });
  const listAll = element("button", {}, `List all ${conditions.length}`);
  const status = element("output");
  const matches = element("div", { className: "chips" });

  function show(chosen) {
    for (const { view } of conditions) view.hidden = !(view.open = view === chosen);
    for (const link of matches.children) link.ariaCurrent = link.hash === `#${chosen?.id}`;
  }

  function offer(found) {
    matches.replaceChildren(...found.map(({ view, label }) => element("a", { href: `#${view.id}` }, label)));
  }

  search.oninput = () => {
    const found = search.value.trim() ? conditionsLike(search.value) : [];
    offer(found.slice(0, SUGGESTIONS));
    show(found[0]?.view);
    const more = found.length > SUGGESTIONS ? `The first ${SUGGESTIONS} of ${found.length}` : "";
    status.value = search.value.trim() && !found.length ? "No condition of this study matches" : more;
  };
  listAll.onclick = () => {
    search.value = status.value = "";
    offer(conditions);
  };
  views.addEventListener("reveal", (event) => {
    if (matches.children.length > SUGGESTIONS) offer([]);
    show(event.target.closest(".view"));
  });
  views.before(element("div", { className: "controls finder" }, element("label", {}, "Condition", search), listAll, status, matches));
  show(null);
}

all(".views").forEach(controlViews);
