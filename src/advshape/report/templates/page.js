// Terms explain themselves where they first stand in each block. Only text nodes are split, so names stay text.
const entries = [...document.querySelectorAll(".terms > div")];
const anyTerm = new RegExp(`(?<![\\w/:=-])(?:${entries.map((entry) => `(${entry.dataset.pattern})`).join("|")})(?![\\w/=-]|\\.\\w)`, "gi");
const meaning = document.getElementById("meaning");
const used = new Set();

function explain(block) {
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT), nodes = [], seen = new Set();
  while (walker.nextNode()) if (!walker.currentNode.parentNode.closest("a, button, summary, td:not(.outcome), .answer h3")) nodes.push(walker.currentNode);
  for (const node of nodes) {
    const parts = [];
    let end = 0;
    for (const match of node.data.matchAll(anyTerm)) {
      const entry = entries[match.slice(1).findIndex(Boolean)];
      if (seen.has(entry)) continue;
      seen.add(entry);
      used.add(entry);
      const term = Object.assign(document.createElement("span"), { className: "term", tabIndex: 0, textContent: match[0] });
      term.setAttribute("aria-describedby", entry.querySelector("dd").id);
      parts.push(node.data.slice(end, match.index), term);
      end = match.index + match[0].length;
    }
    if (parts.length) node.replaceWith(...parts, node.data.slice(end));
  }
}

function showMeaning({ target }) {
  if (target === meaning) return;
  meaning.hidden = !target.matches?.(".term");
  if (meaning.hidden) return;
  meaning.textContent = document.getElementById(target.getAttribute("aria-describedby")).textContent;
  const box = target.getBoundingClientRect(), room = document.documentElement.clientWidth - meaning.offsetWidth - 12;
  const fitsBelow = box.bottom + meaning.offsetHeight < innerHeight;
  meaning.style.left = `${scrollX + Math.max(12, Math.min(box.left, room))}px`;
  meaning.style.top = `${scrollY + (fitsBelow ? box.bottom : box.top - meaning.offsetHeight)}px`;
}

// On a phone, each figure stands beside its column's name.
for (const table of document.querySelectorAll("table.many")) {
  const names = [...table.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = names[cell.cellIndex];
}
document.querySelectorAll(".explained").forEach(explain);
for (const entry of entries) entry.hidden = !used.has(entry);
for (const kind of ["mouseover", "focusin", "click"]) addEventListener(kind, showMeaning);
addEventListener("keydown", (event) => { if (event.key === "Escape") meaning.hidden = true; });

// Paper can't unfold, nor draw what scrolls into sight.
let folded = [];
addEventListener("beforeprint", () => {
  meaning.hidden = true;
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const each of folded) each.open = true;
  for (const views of document.querySelectorAll(".views")) views.viewer?.draw();
});
addEventListener("afterprint", () => { for (const each of folded) each.open = false; });

const ready = unpacked.then(() => document.querySelectorAll(".views").forEach((views) => new Viewer(views)));
