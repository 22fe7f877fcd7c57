"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const filter = byId("filter");
  const problems = byId("problems");
  const items = [...document.querySelectorAll("[data-item]")];
  const texts = new Map();

  function textOf(element) {
    if (!texts.has(element)) texts.set(element, element.textContent.toLowerCase());
    return texts.get(element);
  }

  function apply() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = (kind) => !problems.checked || kind === "problem";
    let shown = 0;
    for (const item of items) {
      item.hidden = !(wanted(item.dataset.item) && words.every((word) => textOf(item).includes(word)));
      if (item.hidden) continue;
      shown += 1;
      if (!item.classList.contains("episode")) continue;
      // A word that the episode's id or prompt holds selects the whole episode, not some of its calls.
      const about = textOf(item.querySelector("summary b")) + " " + textOf(item.querySelector("dl"));
      const rest = words.filter((word) => !about.includes(word));
      for (const step of item.querySelectorAll("[data-step]")) {
        step.hidden = !(wanted(step.dataset.step) && rest.every((word) => textOf(step).includes(word)));
      }
      for (const group of item.querySelectorAll(".parallel")) {
        group.hidden = !group.querySelector("[data-step]:not([hidden])");
      }
      if (rest.length) item.open = true;
    }
    byId("matches").textContent = words.length || problems.checked ? `${shown} of ${items.length} shown` : "";
  }

  function reveal(id) {
    const target = byId(id);
    if (!target) return;
    if (target.closest("[hidden]")) {
      filter.value = "";
      problems.checked = false;
      apply();
    }
    const card = target.closest("details");
    if (card) card.open = true;
    target.scrollIntoView();
    target.querySelector("summary")?.focus({ preventScroll: true });
  }

  filter.addEventListener("input", apply);
  problems.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    const root = document.documentElement.dataset;
    const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.theme = dark ? "light" : "dark";
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === filter || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    filter.focus();
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link) return;
    // The browser would move the focus away again after this handler.
    event.preventDefault();
    location.hash = link.hash;
    reveal(link.hash.slice(1));
  });
  addEventListener("hashchange", () => reveal(location.hash.slice(1)));

  byId("toolbar").hidden = false;
  if (problems.checked) apply();
  if (location.hash) reveal(location.hash.slice(1));
})();
