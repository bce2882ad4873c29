// The risk explorer. Every risk was computed in Python; this only picks and draws.

function drawing(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const percent = (risk) => risk.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
const chance = (risk) => (risk < 1e-5 ? "under 0.001%" : risk >= 0.995 ? "over 99%" : percent(risk));

// The reverse of `_packed` in risks.py.
function unpack(bytes, place) {
  const [lowByte, highByte, below, above] = [0, 1, 2, 3].map((offset) => bytes.charCodeAt(4 * place + offset));
  const steps = lowByte + 256 * highByte;
  if (steps === 65_535) return null;
  const at = (reach, sign) => 1 / (1 + Math.exp(16 - 0.0005 * steps - sign * (reach === 255 ? Infinity : 0.02 * reach)));
  return { risk: at(0, 1), low: at(below, -1), high: at(above, 1) };
}

function riskPicture(label, years, risks, without) {
  const highest = Math.max(risks.at(-1).high, without?.at(-1).risk ?? 0, 1e-5);
  const power = 10 ** Math.floor(Math.log10(highest));
  const top = power * [1, 2, 4, 6, 8, 10].find((factor) => factor * power >= highest);
  const x = (year) => 48 + (222 * year) / years.at(-1);
  const y = (risk) => 116 - (106 * Math.min(risk, top)) / top;
  const points = (values, end) => [[x(0), y(0)], ...values.map((value, at) => [x(years[at]), y(value[end])])];
  const picture = drawing("svg", { viewBox: "0 0 280 148", role: "img", "aria-label": `Risk of ${label}` });
  for (const risk of [0, top / 2, top])
    picture.append(
      drawing("line", { x1: x(0), x2: x(years.at(-1)), y1: y(risk), y2: y(risk) }),
      drawing("text", { x: 43, y: y(risk) + 3, "text-anchor": "end" }, percent(risk)),
    );
  for (const year of [0, ...years]) picture.append(drawing("text", { x: x(year), y: 130, "text-anchor": "middle" }, year));
  picture.append(
    drawing("text", { x: 159, y: 144, "text-anchor": "middle" }, "Years from now"),
    drawing("polygon", { points: [...points(risks, "low"), ...points(risks, "high").reverse()].join(" ") }),
    drawing("polyline", { points: points(risks, "risk").join(" ") }),
    ...risks.map(({ risk }, at) => drawing("circle", { cx: x(years[at]), cy: y(risk), r: 2.2 })),
  );
  if (without) picture.append(drawing("polyline", { class: "without", points: points(without, "risk").join(" ") }));
  return picture;
}

function riskTable(years, tested, risks, without) {
  const row = (tag, properties, first, ...rest) =>
    element("tr", properties, element(tag, {}, first), ...rest.map((cell) => element(tag, { className: "number" }, cell)));
  const rows = risks.map(({ risk, low, high }, at) => {
    const isUntested = tested && years[at] > tested;
    const cells = [`${chance(risk)} (${chance(low)} to ${chance(high)})`, ...(without ? [chance(without[at].risk)] : [])];
    return row("td", { className: isUntested ? "untested" : "" }, years[at] + (isUntested ? "*" : ""), ...cells);
  });
  return element("table", { tabIndex: 0 }, row("th", {}, "Year", "Chance (95% CI)", ...(without ? ["With none"] : [])), ...rows);
}

function controlExplorer(figure) {
  const { outcomes, offered, most, opening, ages, sexes, people, years, horizon, tested, profiles, risks } = embedded("script", figure);
  const PANELS = 6;
  const bytes = atob(risks);
  const options = (names) => element("select", { onchange: update }, ...names.map((name) => new Option(name, name)));
  const outcomeNames = ["Those that stand out", ...outcomes.map(({ label }) => label).sort()];
  const [age, sex, outcome] = [ages, sexes.map(([, name]) => name), outcomeNames].map(options);
  const have = new Set();
  const chips = offered.map((condition) => {
    const toggle = () => {
      if (!have.delete(condition)) have.add(condition);
      update();
    };
    return element("button", { onclick: toggle }, outcomes[condition].label);
  });
  const [prompt, command] = [element("span"), element("code")];
  const person = element("p", { className: "person", ariaLive: "polite" });
  const panels = element("div", { className: "curves" });
  const rowOf = (held) => profiles.indexOf([age.selectedIndex, sex.selectedIndex, ...held.sort((a, b) => a - b)].join());

  // For each outcome its risks by year, or null if this person is not at risk of it.
  function curvesOf(held) {
    const first = rowOf(held) * outcomes.length;
    const curves = outcomes.map((_, place) => years.map((_, at) => unpack(bytes, (first + place) * years.length + at)));
    return curves.map((curve) => curve[0] && curve);
  }

  function describe() {
    const held = [...have].map((place) => outcomes[place]);
    const history = held.length ? `long-standing ${held.map(({ inSentence }) => inSentence).join(", and ")}` : "no condition";
    person.textContent = `${people[age.selectedIndex][sex.selectedIndex]} with ${history}.`;
    const isFull = have.size === most && most < offered.length;
    prompt.textContent = isFull ? `Already has ${most}, the most this page holds. Untick one to choose another:` : "Already has:";
    const profile = [age.value && `age=${age.value}`, sexes[sex.selectedIndex][0] && `sex=${sexes[sex.selectedIndex][0]}`].filter(Boolean);
    command.textContent =
      "multimorbid predict STUDY" +
      (held.length ? ` --have "${held.map(({ code }) => code.replace(/["$`\\]/g, "\\$&"))}"` : "") +
      (profile.length ? ` --profile ${profile}` : "");
  }

  function update() {
    for (const condition of have) if (rowOf([condition]) < 0) have.delete(condition);
    chips.forEach((chip, place) => {
      chip.setAttribute("aria-pressed", have.has(offered[place]));
      chip.disabled = !have.has(offered[place]) && rowOf([...have, offered[place]]) < 0;
    });
    describe();
    const own = curvesOf([...have]);
    const without = have.size ? curvesOf([]) : null;
    const quoted = (curve) => curve?.[years.indexOf(horizon)].risk ?? 0;
    const excess = (place) => quoted(own[place]) - quoted(without?.[place]);
    const standsOut = (place, rank) => rank < 3 || excess(place) > 0.1 * quoted(own[place]);
    const possible = [...own.keys()].filter((place) => own[place]);
    const chosen = outcome.selectedIndex
      ? possible.filter((place) => outcomes[place].label === outcome.value)
      : possible.sort((a, b) => excess(b) - excess(a)).filter(standsOut).slice(0, PANELS);
    panels.replaceChildren(...chosen.map((place) => panel(outcomes[place], own[place], without?.[place])));
    if (!chosen.length) panels.append("This person already has that condition or cannot have it, or it had too few onsets to model.");
  }

  function panel({ label, miss }, own, without) {
    const warning = miss ? element("p", { className: "warning" }, `Poorly calibrated: ${miss}.`) : "";
    const parts = [riskPicture(label, years, own, without), riskTable(years, tested, own, without), warning];
    return element("div", {}, element("b", { title: label }, label), ...parts);
  }

  [age.selectedIndex, sex.selectedIndex] = opening;
  const controls = element(
    "div",
    { className: "controls" },
    element("label", { hidden: ages.length < 2 }, "Age", age),
    element("label", { hidden: sexes.length < 2 }, "Sex", sex),
    element("label", {}, "Outcomes", outcome),
    prompt,
    element("div", { className: "chips", role: "group", ariaLabel: "Existing conditions" }, ...chips),
  );
  const limit = !tested ? "Accuracy was not tested. " : tested < years.at(-1) ? `* Accuracy was not tested beyond year ${tested}. ` : "";
  const pointer = element("p", { className: "notes" }, `${limit}For any other conditions, recent diagnoses or ages, adapt `, command);
  figure.append(controls, person, panels, pointer);
  update();
}

all("figure.explorer").forEach(controlExplorer);
