
// The heading, and which page to show.

// Of the names that directories have by name only.
const EXAMPLES = {
  frames: [
    ["One frame", "0.png"],
    ["The frame at a time, 320 wide", "0.0s@320x.jpg"],
    ["As a NumPy array", "0@224x224.npy"],
    ["A list of frames", "0,0s.npy"],
    ["A contact sheet", "sheet.jpg"],
  ],
  clips: [
    ["From frame 0 to the end", "0-.mp4"],
    ["The first frame alone: the end is left out", "0-1.mp4"],
    ["From a time, as a NumPy array", "0s-@count=16@224x224.npy"],
    ["Encoded anew, for any player", "0-@count=16@encode.mp4"],
    ["A contact sheet", "0-@count=16.jpg"],
  ],
  rows: [
    ["What a row holds", "0.json"],
    ["A row's frame, where rows are frames", "0.png"],
    ["A batch of those", "0-1@224x224.npy"],
  ],
};

function showHeading() {
  const trail = [...page.trail];
  const source = trail[0].name;
  trail[0] = { ...trail[0], name: source.replace(/\/+$/, "").split("/").pop() || source };
  // The symlink `latest` takes one step in the URL for two in the tree.
  const steps = location.pathname.split("/").slice(0, -1);
  const links = [];
  for (let up = ""; trail.length; up += "../") {
    const step = trail.pop();
    const isLatest = steps.pop() === "latest" && step.name !== "latest" && trail.at(-1)?.name === "snapshots";
    if (isLatest) trail.pop();
    links.unshift(element("a", { href: up + step.page }, isLatest ? `latest (${step.name})` : step.name));
  }
  links[0].title = source;
  const title = (page.kind === "episode" ? "Episode " : "") + links.pop().textContent;
  document.getElementById("trail").append(...links);
  document.querySelector("h1").textContent = title;
  document.title = `${title} · gopfs`;
  document.getElementById("facts").textContent = joined(KINDS[page.kind], factsOf(page), !links.length && source);
}

function showExamples(examples, name) {
  const paths = element("div", { className: "paths" }, ...pathCells(examples));
  const intro = note("The files in here are not listed. Each is made when it is asked for by name, for example:");
  main.append(element("div", { className: "panel examples" }, intro, paths));
  if (page.cards.count) main.append(section("Cameras and image columns", ...asFiles(page.cards.items)));
  if (name !== "rows") main.append(contactSheet("../clips/0-@count=16.jpg"));
}

function showPage() {
  showHeading();
  const [parent, { name }] = [page.trail.at(-2), page.trail.at(-1)];
  const isByName = page.kind === "other" && !page.files.count;
  if (page.error) main.append(problem(page.error, () => location.reload()));
  else if (page.kind === "video") showVideo();
  else if (page.kind === "episode") showEpisode();
  else if (isByName && Object.hasOwn(EXAMPLES, name)) showExamples(EXAMPLES[name], name);
  else if (isByName && parent.name === "rows") showExamples(EXAMPLES.rows.slice(1), "rows");
  else showLists();
}

window.onhashchange = () => location.reload();
showPage();
