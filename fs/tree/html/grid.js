
// Lists of entries, as cards or as plain links, in pages.

const PICTURE = /\.(jpe?g|png|gif|webp|avif|bmp)$/i;
const KINDS = { pack: "Pack", blob: "Blob file", table: "Table", snapshot: "Snapshot", dataset: "Dataset" };

const pictureFacts = (about) => joined(about.width && `${about.width}×${about.height}`, about.codec);

function factsOf({ kind, about }) {
  switch (kind) {
    case "video":
      return joined(pictureFacts(about), formatBytes(about.bytes));
    case "pack":
      return joined(counted(about.videos, "video"), counted(about.rows, "row"), formatBytes(about.bytes));
    case "blob":
      return joined(counted(about.values, "value"), formatBytes(about.bytes));
    case "snapshot":
      return about.timeMillis ? new Date(about.timeMillis).toLocaleString() : "";
    case "episode":
      return joined(counted(about.frames, "frame"), counted(about.cameras.length, "camera"));
    case "dataset":
      return joined(
        Number.isInteger(about.total_episodes) && counted(about.total_episodes, "episode"),
        Number.isInteger(about.total_frames) && counted(about.total_frames, "frame"),
        about.fps && `${about.fps} fps`,
        about.robot_type,
      );
    default:
      return "";
  }
}

async function fillCard(card, thumb, path) {
  const summary = await ask("card", 0, path);
  const { kind, about, cover } = summary;
  const isEpisode = kind === "episode";
  card.href = path + summary.page;
  const camera = isEpisode && cover?.about && joined(pictureFacts(cover.about), counted(about.cameras.length, "camera"));
  card.querySelector(".facts").textContent = camera || factsOf(summary) || "\u00a0";
  if (isEpisode) card.querySelector(".task").textContent = about.tasks.join("\n");

  const video = kind === "video" ? summary : cover;
  if (isEpisode && cover?.error) throw new Error(cover.error);
  const cause = (kind === "video" || isEpisode) && video?.about.error;
  if (cause) return thumb.replaceChildren(problem(cause));
  const duration = isEpisode ? about.frames / about.fps : kind === "video" && about.duration;
  const label = duration ? formatTime(duration) : KINDS[kind] ?? "Folder";
  if (video?.poster === undefined) return thumb.replaceChildren(label);
  thumb.replaceChildren(badge(label));
  thumb.classList.toggle("holder", !duration);
  const size = sizeWithin(video.about, 384, 240);
  thumb.prepend(await loadImage(`${path}${video.path ?? ""}frames/${video.poster}${size}.jpg`));
}

function cardOf(href, name, thumb, ...lines) {
  const title = element("p", { className: "name" }, textOf(name));
  return element("a", { className: "card", href, title: textOf(name) }, thumb, title, ...lines);
}

function directoryCard({ name, path }) {
  const thumb = element("div", { className: "thumb" });
  const task = element("p", { className: "task" });
  const facts = element("p", { className: "facts note" }, "\u00a0");
  const card = cardOf(`${path}index.html`, name, thumb, task, facts);
  const inTable = /([^/]+)\/files\/([^/]+)\//.exec(path);
  if (inTable) card.append(note(joined(textOf(inTable[1]), inTable[2] !== name && textOf(inTable[2]))));
  card.ariaBusy = true;
  attempt(thumb, () => fillCard(card, thumb, path)).then(() => (card.ariaBusy = false));
  return card;
}

function pictureCard({ name }) {
  const image = element("img", { alt: "", loading: "lazy", src: name });
  return cardOf(name, name, element("div", { className: "thumb" }, image));
}

function chip({ name, path }) {
  return element("a", { href: path ? `${path}index.html` : name }, textOf(name) + (path ? "/" : ""));
}

const asCards = (items) => [element("div", { className: "cards" }, ...items.map(directoryCard))];

function asFiles(items) {
  const isPicture = (item) => !item.path && PICTURE.test(item.name);
  return [
    element("div", { className: "cards" }, ...items.filter(isPicture).map(pictureCard)),
    element("div", { className: "chips" }, ...items.filter((item) => !isPicture(item)).map(chip)),
  ];
}

class List {
  // `first` is what came with the page. `directory` has the entries, if this one doesn't.
  constructor({ title, question, draw, first, directory = "", optional = false }) {
    Object.assign(this, { question, draw, first, directory, optional });
    this.key = directory ? "episodes" : question;
    this.element = fromTemplate("list");
    this.part = (name) => this.element.querySelector(name);
    this.part("h2").textContent = title;
    this.part(".pager").hidden = true;
    this.part(".previous").onclick = () => this.show(Math.max(this.skip - this.answer.step, 0));
    this.part(".next").onclick = () => this.show(this.skip + this.answer.items.length);
    this.part(".number").onchange = ({ target }) => {
      const last = this.answer.complete ? Math.ceil(this.answer.count / this.answer.step) : 1e12;
      this.show((clamp(parseInt(target.value) || 1, 1, last) - 1) * this.answer.step);
    };
  }

  async load(skip, filter) {
    // Looking for more files may mean listing a large bucket, so that waits for "Next".
    const suffices = this.first?.complete || (this.question === "files" && !this.answer);
    if (!skip && !filter && suffices) return this.first;
    const answer = await ask(this.question, skip, encodeURIComponent(filter), this.directory);
    for (const item of this.directory ? answer.items : []) item.path = this.directory + item.path;
    return answer;
  }

  show(skip = rememberedNumber(this.key)) {
    const turn = (this.turn = {});
    const items = this.part(".items");
    const filter = state.get("filter") ?? "";
    remember(this.key, skip);
    this.element.ariaBusy = true;
    items.replaceChildren(note("Loading…"));
    return attempt(items, async () => {
      const answer = await this.load(skip, filter).finally(() => {
        if (turn !== this.turn) return;
        this.element.ariaBusy = false;
        items.replaceChildren();
      });
      if (turn !== this.turn) return;
      Object.assign(this, { answer, skip });
      this.element.hidden = this.optional && answer.complete && !answer.count;
      const nothing = !answer.complete ? "None among the first entries." : filter ? "Nothing matches." : "Nothing here.";
      items.replaceChildren(...(answer.items.length ? this.draw(answer.items) : [note(nothing)]));
      this.showPlace();
    });
  }

  showPlace() {
    const { items, count, complete, step } = this.answer;
    const end = this.skip + items.length;
    const total = formatCount(count) + (complete ? "" : " or more");
    this.part(".pager").hidden = complete && count <= step && !this.skip;
    this.part(".place").textContent = items.length ? `${formatCount(this.skip + 1)}–${formatCount(end)} of ${total}` : "";
    this.part(".number").value = Math.ceil(this.skip / step) + 1;
    this.part(".previous").disabled = !this.skip;
    this.part(".next").disabled = complete && end >= count;
  }
}

function fileList(optional = true) {
  return new List({ title: "Files", question: "files", draw: asFiles, first: page.files, optional });
}

function listsOfPage() {
  const cards = { question: "cards", draw: asCards, first: page.cards };
  const folders = { ...cards, title: "Folders", optional: true };
  if (page.kind === "dataset") {
    const episodes = { title: "Episodes", question: "cards", draw: asCards, directory: `${page.episodes}/` };
    return [new List(episodes), new List({ ...folders, draw: asFiles }), fileList()];
  }
  if (["table", "snapshot", "level"].includes(page.kind)) {
    const title = page.kind === "table" ? "The latest snapshot" : "Contents";
    const beneath = { title, question: "beneath", draw: asCards };
    return [new List(beneath), new List({ ...folders, draw: asFiles }), fileList()];
  }
  if (page.cards.complete && !page.cards.count) return [fileList(false)];
  if (page.kind === "other") return [new List({ ...folders, draw: asFiles }), fileList()];
  const title = { pack: "Videos", episodes: "Episodes" }[page.kind] ?? "Contents";
  return [new List({ ...cards, title }), fileList()];
}

function showLists() {
  const lists = listsOfPage();
  const placeholder = page.kind.match(/dataset|episodes/) ? "Filter by name or task" : "Filter by name";
  const filter = element("input", { id: "filter", type: "search", maxLength: 100, placeholder, ariaLabel: placeholder });
  filter.value = state.get("filter") ?? "";
  let typing;
  filter.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      remember("filter", filter.value.trim());
      for (const list of lists) list.show(0);
    }, 200);
  };
  onKeys({
    "/": () => filter.focus(),
    ArrowLeft: () => lists[0].part(".previous").click(),
    ArrowRight: () => lists[0].part(".next").click(),
  });
  document.querySelector("header").append(filter);
  main.append(...lists.map((list) => list.element));
  for (const list of lists) list.show();
}
