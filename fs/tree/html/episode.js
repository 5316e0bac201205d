
// The page of an episode.

const COUNTERS = ["index", "frame_index", "episode_index", "task_index", "timestamp"];
const MOST_LINES = 64; // in one plot

async function loadRows() {
  let text = "";
  for (let next = 0; next !== undefined; ) {
    const part = await ask("rows", next);
    text += part.text;
    next = part.next;
  }
  return text.split("\n").filter((line) => line.trim()).map((line) => JSON.parse(line));
}

// A line for each number in a column, in which NaN is a missing value. None for other columns.
function linesOf(rows, key) {
  const lines = [];
  let isNumeric = false;
  for (const [frame, row] of rows.entries()) {
    for (const [at, value] of [row[key]].flat(Infinity).slice(0, MOST_LINES).entries()) {
      if (value === null || value === undefined) continue;
      if (typeof value !== "number" && typeof value !== "boolean") return [];
      while (lines.length <= at) lines.push(new Float64Array(rows.length).fill(NaN));
      lines[at][frame] = value;
      isNumeric = true;
    }
  }
  return isNumeric ? lines : [];
}

// LeRobot has them as a list, or as an object that holds one.
function namesOf(key, feature, count) {
  const names = Object.values(feature?.names ?? []).flat();
  const fits = names.length >= count && names.every((name) => typeof name === "string");
  return Array.from({ length: count }, (_, at) => (fits ? names[at] : count > 1 ? `[${at}]` : key));
}

function linePath(player, line, least, most) {
  const steps = [];
  line.forEach((value, frame) => {
    if (Number.isNaN(value)) return;
    const height = most > least ? (value - least) / (most - least) : 0.5;
    const point = `${(player.share(frame) * TRACK.width).toFixed(1)} ${((0.98 - 0.96 * height) * TRACK.height).toFixed(1)}`;
    steps.push(frame && !Number.isNaN(line[frame - 1]) ? `L${point}` : `M${point}h0`);
  });
  return pathOf(steps);
}

function plotOf(player, key, feature, lines, width) {
  let least = Infinity;
  let most = -Infinity;
  for (const line of lines)
    for (const value of line) {
      if (value < least) least = value;
      if (value > most) most = value;
    }
  const names = namesOf(key, feature, lines.length);
  const legend = element("div", { className: "legend" });
  const paths = lines.map((line, at) => {
    const path = linePath(player, line, least, most);
    const [swatch, value] = [element("i"), element("output", { ariaLive: "off" })];
    // The golden angle keeps any number of hues apart.
    path.style.color = swatch.style.color = `hsl(${212 + at * 137.5} 70% var(--shade))`;
    legend.append(element("p", {}, swatch, names[at], value));
    player.watch((frame) => (value.value = Number.isFinite(line[frame]) ? formatNumber(line[frame]) : "–"));
    return path;
  });
  const span = joined(width > MOST_LINES && `the first ${MOST_LINES} of ${width}`, `${formatNumber(least)} to ${formatNumber(most)}`);
  const bar = element("div", { className: "bar" }, element("h2", {}, key), note(span));
  return element("section", { className: "panel" }, bar, player.track(paths), legend);
}

// An image column has a file for each row. While playing, those that come too late are left out.
function imageScreen(player, key) {
  const label = badge("");
  const screen = element("div", { className: "screen" }, element("img", { alt: "" }), label, badge(key));
  screen.lastChild.classList.add("camera");
  let shown;
  let loading = false;
  player.watch(async () => {
    if (loading) return;
    loading = true;
    while (shown !== player.frame) {
      shown = player.frame;
      const link = `../../rows/${encodeURIComponent(key)}/${page.about.first_row + shown}.png`;
      const image = await loadImage(link).catch((error) => problem(error.message));
      screen.firstChild.replaceWith(image);
      screen.style.aspectRatio = `${image.naturalWidth ?? 4} / ${image.naturalHeight ?? 3}`;
      label.textContent = `frame ${shown}`;
    }
    loading = false;
  });
  return screen;
}

async function showColumns(plots, tasks, player) {
  const [{ about: info }, rows] = await Promise.all([ask("card", 0, "../.."), loadRows()]);
  const features = info.features ?? {};
  for (const [key, feature] of Object.entries(features))
    if (feature?.dtype === "image") player.element.querySelector(".screens").append(imageScreen(player, key));
  for (const key of Object.keys(rows[0] ?? {})) {
    const lines = COUNTERS.includes(key) ? [] : linesOf(rows, key);
    if (lines.length) plots.append(plotOf(player, key, features[key], lines, [rows[0][key]].flat(Infinity).length));
  }
  player.watch((frame) => (tasks.textContent = rows[frame]?.task ?? page.about.tasks.join("\n")));
}

async function screenOf(name) {
  const path = `${encodeURIComponent(name)}/`;
  const { about } = await ask("card", 0, path);
  if (about.error) throw new Error(about.error);
  return new Screen(path, about, await Timeline.load(path, about.frames), name);
}

async function showEpisode() {
  const { frames, fps } = page.about;
  const tasks = element("p", { className: "tasks" }, page.about.tasks.join("\n"));
  const plots = element("div", { className: "plots" });
  const view = element("div", { className: "episode" }, tasks, plots);
  document.getElementById("facts").textContent = joined(formatTime(frames / fps), `${fps} fps`, factsOf(page));
  main.append(view, section("Files", ...asFiles([...page.files.items, ...page.cards.items])));
  if (!frames) return;

  const cameras = await Promise.allSettled(page.about.cameras.map(screenOf));
  const screens = cameras.flatMap(({ value }) => value ?? []);
  const timeline = screens[0]?.timeline ?? new Timeline(Float64Array.from({ length: frames + 1 }, (_, at) => at / fps));
  const player = new Player(timeline, screens);
  const scrubber = player.track([]);
  scrubber.classList.add("scrubber");
  player.element.querySelector(".time").after(scrubber);
  const second = Math.ceil(fps);
  onKeys({
    "Shift+ArrowLeft": () => player.step(player.frame - second),
    "Shift+ArrowRight": () => player.step(player.frame + second),
  });
  tasks.after(...cameras.flatMap(({ reason }) => (reason ? problem(reason.message, () => location.reload()) : [])), player.element);
  player.start();
  await attempt(plots, () => showColumns(plots, tasks, player));
}
