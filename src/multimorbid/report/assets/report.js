// Controls for figures that are already drawn. Text from the study only ever goes into textContent.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const embedded = (selector, within) => JSON.parse(within.querySelector(selector).textContent);

function showDetailsOnHover() {
  const tip = element("div", { id: "tip", hidden: true });
  document.body.append(tip);
  const show = (event) => {
    const detail = event.target.closest?.("svg :not(g)[aria-label]")?.getAttribute("aria-label");
    tip.hidden = !detail;
    if (!detail) return;
    tip.textContent = detail.replaceAll("; ", "\n");
    tip.style.left = tip.style.top = "0";
    const left = Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 6);
    const below = event.clientY + 18;
    tip.style.left = `${left}px`;
    tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 10}px`;
  };
  document.addEventListener("pointermove", show);
  document.addEventListener("pointerdown", show);
  document.addEventListener("scroll", () => (tip.hidden = true));
}

function makeTabs(panels) {
  const choose = (chosen) =>
    panels.forEach((panel, index) => {
      panel.hidden = index !== chosen;
      buttons[index].setAttribute("aria-pressed", index === chosen);
    });
  const buttons = panels.map((panel, index) => {
    panel.classList.add("tabbed");
    panel.addEventListener("reveal", () => choose(index));
    return element("button", { onclick: () => choose(index) }, panel.querySelector("h3").textContent);
  });
  panels[0].before(element("div", { className: "tabs" }, ...buttons));
  choose(0);
}

// A link may lead into a hidden tab, or to a condition's view. Whatever hides its target listens for "reveal".
function reveal(address) {
  const target = document.getElementById(address.slice(1));
  target?.dispatchEvent(new Event("reveal", { bubbles: true }));
  return target;
}

showDetailsOnHover();
for (const panels of all("section").map((section) => all(".stratum-panel", section))) if (panels.length > 1) makeTabs(panels);
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash ?? ""));
for (const moment of ["load", "hashchange"]) addEventListener(moment, () => reveal(location.hash)?.scrollIntoView());
