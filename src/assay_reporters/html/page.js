"use strict";
// The address decides what is shown: `#rule=a&tool=b` narrows the page, and `#episode/ID/call/3` is a place in it.
(() => {
  const byId = (id) => document.getElementById(id);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const toolbar = byId("toolbar");
  const filter = byId("filter");
  const problems = byId("problems");
  const lists = all("select", toolbar);
  const NOUNS = { findings: "finding", results: "result", conversations: "conversation" };

  function remembered(compute) {
    const known = new Map();
    return (element) => {
      if (!known.has(element)) known.set(element, compute(element));
      return known.get(element);
    };
  }

  const facetsOf = remembered((element) => JSON.parse(element.dataset.facets ?? "[{}]"));
  const rowsOf = remembered((episode) => all("[data-row]", episode));
  const textOf = remembered(searchedText);

  function searchedText(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data.toLowerCase();
    if (node.matches(".unsearched")) return "";
    const text = [...node.childNodes].map(searchedText).join("");
    return node.matches("wbr, code") ? text : ` ${text} `;
  }

  const names = new Set();
  const choices = new Map(lists.map((list) => [list.name, new Set()]));
  for (const facets of all("[data-facets]").flatMap(facetsOf)) {
    for (const [facet, name] of Object.entries(facets)) {
      names.add(name);
      choices.get(facet)?.add(name);
    }
  }
  const inOrder = new Intl.Collator("en", { numeric: true }).compare;
  for (const list of lists) {
    for (const name of [...choices.get(list.name)].sort(inOrder)) list.add(new Option(name, name));
  }

  // A word that is the name of a rule, tool, episode, test or status means that alone. Any other is searched for.
  function query() {
    const typed = filter.value.trim();
    const words = names.has(typed) ? [typed] : typed.split(/\s+/).filter(Boolean);
    const chosen = lists.filter((list) => list.value);
    const tests = [
      ...chosen.map((list) => (facets) => facets[list.name] === list.value),
      ...words.filter((word) => names.has(word)).map((word) => (facets) => Object.values(facets).includes(word)),
    ];
    const patterns = words.filter((word) => !names.has(word)).map(atStartOfWord);
    return {
      isEmpty: !tests.length && !patterns.length && !problems.checked,
      admits: (kind) => !problems.checked || kind === "problem",
      matches: (alternatives, ...elements) =>
        alternatives.some((facets) => tests.every((test) => test(facets))) &&
        patterns.every((pattern) => elements.some((element) => pattern.test(textOf(element)))),
    };
  }

  function atStartOfWord(word) {
    const escaped = word.toLowerCase().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return new RegExp(/^[a-z0-9]/.test(escaped) ? `(?<![a-z0-9])${escaped}` : escaped);
  }

  function narrowEpisode(episode, wanted) {
    const own = facetsOf(episode);
    const heading = episode.querySelector("summary b");
    const rows = rowsOf(episode);
    for (const row of rows) {
      const alternatives = facetsOf(row).flatMap((facets) => own.map((shared) => ({ ...shared, ...facets })));
      row.hidden = !(wanted.admits(row.dataset.row) && wanted.matches(alternatives, heading, row));
    }
    for (const box of all(".parallel", episode)) box.hidden = !box.querySelector("[data-row]:not([hidden])");
    const left = rows.filter((row) => !row.hidden).length;
    if (left && left < rows.length) episode.open = true;
    return left > 0 || wanted.matches(own, heading);
  }

  function narrowSection(section, wanted) {
    const items = all("[data-item]", section);
    for (const item of items) {
      const matches = item.matches(".episode") ? narrowEpisode(item, wanted) : wanted.matches(facetsOf(item), item);
      item.hidden = !(matches && wanted.admits(item.dataset.item));
    }
    for (const group of all(".group", section)) group.hidden = !group.querySelector("[data-item]:not([hidden])");
    const left = items.filter((item) => !item.hidden);
    if (!wanted.isEmpty && left.length === 1 && left[0].matches("details")) left[0].open = true;
    section.querySelector(".left").textContent = wanted.isEmpty ? "" : `${left.length.toLocaleString("en")} of `;
    return left.length;
  }

  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

  function narrow() {
    const wanted = query();
    const counts = [];
    for (const section of all("section").filter((each) => each.id in NOUNS)) {
      counts.push(counted(narrowSection(section, wanted), NOUNS[section.id]));
    }
    if (byId("conversations")) {
      counts.push(counted(all(".episode:not([hidden]) .step[id]:not([hidden])").length, "call"));
    }
    byId("matches").textContent = wanted.isEmpty ? "" : `Showing ${counts.join(", ")}.`;
  }

  function writeAddress() {
    const state = new URLSearchParams([filter, ...lists].filter((each) => each.value).map((e) => [e.name, e.value]));
    if (problems.checked !== problems.defaultChecked) state.set("problems", problems.checked ? "1" : "0");
    history.replaceState(null, "", `#${state}`);
  }

  function readAddress() {
    const address = location.hash.slice(1);
    const isPlace = address !== "" && !address.includes("=");
    const state = new URLSearchParams(isPlace ? "" : address);
    filter.value = state.get("text") ?? "";
    for (const list of lists) {
      const name = state.get(list.name) ?? "";
      // A name that this page lacks must narrow it to nothing, not be forgotten.
      if (![...list.options].some((option) => option.value === name)) list.add(new Option(name, name));
      list.value = name;
    }
    problems.checked = !isPlace && (state.has("problems") ? state.get("problems") === "1" : problems.defaultChecked);
    narrow();
    if (isPlace) reveal(address);
  }

  function reveal(address) {
    const target = byId(address);
    if (!target) {
      byId("matches").textContent = `This page has no ${address}.`;
      return;
    }
    const card = target.closest("details");
    if (card) card.open = true;
    const isShortCall = target.matches(".step") && target.offsetHeight < innerHeight / 2;
    target.scrollIntoView({ block: isShortCall ? "center" : "start" });
    target.querySelector("summary")?.focus({ preventScroll: true });
  }

  function measureToolbar() {
    const covers = getComputedStyle(toolbar).position === "sticky" ? toolbar.offsetHeight : 0;
    document.documentElement.style.setProperty("--toolbar", `${covers}px`);
  }

  toolbar.addEventListener("input", () => {
    narrow();
    writeAddress();
  });
  toolbar.addEventListener("submit", (event) => event.preventDefault());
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
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    // The browser would move the focus away again after this handler.
    event.preventDefault();
    if (link.hash !== location.hash) location.hash = link.hash;
    readAddress();
  });
  addEventListener("hashchange", readAddress);

  toolbar.hidden = false;
  new ResizeObserver(measureToolbar).observe(toolbar);
  measureToolbar();
  readAddress();
})();
