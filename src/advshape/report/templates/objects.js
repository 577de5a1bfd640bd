// The run's objects, as cards that can be searched, filtered and sorted.
const data = JSON.parse(document.getElementById("lists").textContent);
const form = document.getElementById("filters"), cards = document.getElementById("cards");
const PAGE = 12, OUTCOMES = ["broken", "held", "clean wrong", "not evaluated"];
const byText = new Intl.Collator(undefined, { numeric: true }).compare;
const ORDERS = {
  easiest: () => 0, // As they come.
  largest: (a, b) => b.change - a.change,
  name: (a, b) => byText(a.name, b.name),
  label: (a, b) => byText(a.label, b.label),
};
let found = [];

function objectsOf(list) {
  return list.entries.map((entry) => {
    const [name, label, outcome, reading, detail] = entry.slice(0, 5).map((place) => data.texts[place]);
    return { name, label, outcome, reading, detail, change: entry[5], job: entry[6] };
  });
}

function cardOf(object) {
  const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
  const picture = data.pictures[object.job], views = card.querySelector(".views"), enlarge = card.querySelector(".enlarge");
  const lacking = object.job === null || picture ? "" : " Its picture is left out, to keep this file small.";
  card.querySelector("h3").textContent = object.name;
  card.querySelector(".badge").textContent = object.outcome;
  card.querySelector(".badge").classList.add(object.outcome.replace(" ", "-"));
  card.querySelector(".reading").textContent = object.reading;
  card.querySelector(".note").textContent = object.detail + lacking;
  if (!picture) {
    for (const part of [views, enlarge]) part.remove();
    return card;
  }
  views.querySelectorAll("canvas").forEach((canvas, side) => (canvas.dataset.view = picture[side]));
  enlarge.onclick = () => enlarge.setAttribute("aria-pressed", card.classList.toggle("large"));
  new Viewer(views);
  return card;
}

function show(count) {
  const added = found.slice(cards.children.length, count).map(cardOf), list = data.lists[form.elements.list.value];
  cards.append(...added);
  const match = found.length < list.entries.length ? `the ${found.length} that match, among ` : "";
  const text = `Showing ${cards.children.length} of ${match}${list.entries.length} objects, for ${list.model} against ${list.name}.`;
  document.getElementById("found").textContent = found.length ? text : "No object matches.";
  document.querySelector(".more").hidden = cards.children.length === found.length;
  return added;
}

function filter() {
  const { list, words, label, outcome, order } = form.elements, wanted = words.value.toLowerCase().split(/\s+/);
  found = objectsOf(data.lists[list.value])
    .filter((each) => (!label.value || each.label === label.value) && (!outcome.value || each.outcome === outcome.value))
    .filter((each) => wanted.every((word) => `${each.name} ${each.reading} ${each.outcome}`.toLowerCase().includes(word)))
    .sort(ORDERS[order.value]);
  for (const views of cards.querySelectorAll(".views")) views.viewer.stop();
  cards.replaceChildren();
  show(PAGE);
}

ready.then(() => {
  const { list, label, outcome } = form.elements;
  const labels = new Set(data.lists.flatMap((each) => each.entries.map((entry) => data.texts[entry[1]])));
  list.append(...data.lists.map((each, number) => new Option(`${each.model} · ${each.name}`, number)));
  label.append(...[...labels].sort(byText).map((name) => new Option(name, name)));
  outcome.append(...OUTCOMES.map((name) => new Option(name)));
  form.elements.words.oninput = filter;
  for (const choice of form.querySelectorAll("select")) choice.onchange = filter;
  form.onsubmit = (event) => event.preventDefault();
  // The keyboard goes on from the first new card, since the button may be gone.
  const extend = (count) => show(count)[0]?.querySelector(".views")?.focus({ preventScroll: true });
  document.getElementById("more").onclick = () => extend(cards.children.length + 2 * PAGE);
  document.getElementById("all").onclick = () => extend(found.length);
  filter();
});
