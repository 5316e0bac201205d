
// The page of a video.

// GOPs too short to be seen share a bar, which is as high as their largest.
function sizeBars(player) {
  const { keyframes, sizes, frames } = player.timeline;
  const largest = sizes.reduce((a, b) => Math.max(a, b), 1);
  const edge = (gop) => player.share(keyframes[gop] ?? frames) * TRACK.width;
  const steps = [];
  for (let gop = 0; gop < keyframes.length; ) {
    const left = edge(gop);
    let size = 0;
    do size = Math.max(size, sizes[gop++]);
    while (gop < keyframes.length && edge(gop) - left < 2);
    const width = edge(gop) - left;
    const top = TRACK.height * (1 - (0.92 * size) / largest);
    steps.push(`M${left} ${TRACK.height}V${top}h${width > 5 ? width - 1.5 : width}V${TRACK.height}z`);
  }
  return pathOf(steps);
}

// Only the keyframes in view exist. Browsers limit an element's width, so a very long strip moves
// by more than it is scrolled.
const STRIP = { pitch: 122, margin: 3, widest: 8e6 };

function showStrip(strip, player, about) {
  const { keyframes } = player.timeline;
  const inner = strip.firstElementChild;
  const length = keyframes.length * STRIP.pitch;
  const buttons = new Map();
  inner.style.width = `${Math.min(length, STRIP.widest)}px`;
  const gear = () => (length > STRIP.widest ? (length - strip.clientWidth) / (STRIP.widest - strip.clientWidth) : 1);

  function buttonOf(gop) {
    const frame = keyframes[gop];
    const button = element("button", { ariaLabel: `Keyframe ${gop}: frame ${frame}` }, badge(String(frame)));
    button.onclick = () => player.seek(frame);
    // Those that are only scrolled past are never decoded.
    setTimeout(() => {
      const src = `frames/${frame}${sizeWithin(about, 232, 232)}.jpg`;
      if (button.isConnected) button.prepend(element("img", { alt: "", src }));
    }, buttons.size ? 120 : 0);
    inner.insertBefore(button, buttons.get(gop + 1) ?? [...buttons].find(([other]) => other > gop)?.[1] ?? null);
    return button;
  }

  function draw() {
    const left = strip.scrollLeft * gear();
    const first = Math.max(Math.floor(left / STRIP.pitch) - 1, 0);
    const end = Math.min(Math.ceil((left + strip.clientWidth) / STRIP.pitch) + 1, keyframes.length);
    for (const [gop, button] of buttons) {
      if (gop >= first && gop < end) continue;
      button.remove();
      buttons.delete(gop);
    }
    for (let gop = first; gop < end; gop++) {
      if (!buttons.has(gop)) buttons.set(gop, buttonOf(gop));
      buttons.get(gop).style.left = `${gop * STRIP.pitch + STRIP.margin - left + strip.scrollLeft}px`;
      buttons.get(gop).ariaCurrent = gop === player.timeline.gopOf(player.frame);
    }
  }

  let current;
  let movedAt = 0;
  player.watch((frame) => {
    const gop = player.timeline.gopOf(frame);
    // Short GOPs would have it decode a new strip many times a second.
    if (player.playing && (gop === current || performance.now() - movedAt < 2000)) return;
    current = gop;
    const offset = gop * STRIP.pitch - strip.scrollLeft * gear();
    if (offset < 0 || offset + STRIP.pitch > strip.clientWidth) {
      strip.scrollLeft = ((gop + 0.5) * STRIP.pitch - strip.clientWidth / 2) / gear();
      movedAt = performance.now();
    }
    draw();
  });
  strip.onscroll = draw;
  new ResizeObserver(draw).observe(strip);
}

// The limits of @encode.
function encodable(about, frames, seconds) {
  return seconds <= 300 && frames <= Math.min(10000, 2 ** 32 / (about.width * about.height));
}

function showRange(part, player, about) {
  const { frames, starts } = player.timeline;
  const chosen = element("div", { className: "chosen" });
  let range;

  function choose(first, end) {
    first = clamp(first, 0, frames - 1);
    end = clamp(end, first + 1, frames);
    range = { first, end };
    remember("from", first);
    remember("to", end < frames && end);
    part("#from").value = first;
    part("#to").value = end;
    chosen.hidden = end - first === frames;
    chosen.style.left = `${100 * player.share(first)}%`;
    chosen.style.right = `${100 - 100 * player.share(end)}%`;
    const seconds = starts[end] - starts[first];
    part(".length").textContent = joined(counted(end - first, "frame"), `${+seconds.toFixed(3)} s`);
    const stem = `clips/${first}-${end}`;
    part(".range").replaceChildren(
      ...pathCells([
        about.extension && ["Clip", `${stem}.${about.extension}`],
        ["Array", `${stem}.npy`],
        encodable(about, end - first, seconds) && ["Encoded", `${stem}@encode.mp4`],
        ["Sheet", `${stem}@count=${Math.min(end - first, 16)}.jpg`],
        about.audio?.channels && ["Sound", `${stem}.wav`],
      ]),
    );
  }

  const startAt = (first) => choose(first, range.end > first ? range.end : frames);
  const endAt = (end) => choose(range.first < end ? range.first : 0, end);
  part("#from").onchange = ({ target }) => startAt(parseInt(target.value) || 0);
  part("#to").onchange = ({ target }) => endAt(target.value ? parseInt(target.value) : frames);
  part(".in").onclick = () => startAt(player.frame);
  part(".out").onclick = () => endAt(player.frame + 1);
  onKeys({ i: part(".in").onclick, o: part(".out").onclick });
  choose(rememberedNumber("from"), rememberedNumber("to") || frames);

  const track = player.track([sizeBars(player)], choose);
  track.append(chosen);
  part(".sizes").append(track);
}

function showPlace(part, player, about) {
  const { keyframes, sizes, frames } = player.timeline;
  player.watch((frame) => {
    const gop = player.timeline.gopOf(frame);
    const length = (keyframes[gop + 1] ?? frames) - keyframes[gop];
    part(".gop").textContent = joined(`GOP ${gop}`, counted(length, "frame"), sizes[gop] && formatBytes(sizes[gop]));
    if (player.playing) return;
    const paths = [
      ["Picture", `frames/${frame}.png`],
      ["Array", `frames/${frame}.npy`],
      about.extension && ["GOP", `gops/${gop}.${about.extension}`],
    ];
    part(".frame").replaceChildren(...pathCells(paths));
  });
  onKeys({
    "Shift+ArrowLeft": () => player.step(keyframes[player.timeline.gopOf(player.frame - 1)]),
    "Shift+ArrowRight": () => player.step(keyframes[player.timeline.gopOf(player.frame) + 1] ?? Infinity),
  });
}

// Keyframes are the quickest to decode, where there are enough.
function sheetLink({ keyframes, frames }) {
  if (keyframes.length < 16) return `clips/0-@count=${Math.min(frames, 16)}.jpg`;
  return `frames/${Array.from({ length: 16 }, (_, at) => keyframes[Math.round((at * (keyframes.length - 1)) / 15)])}.jpg`;
}

function contactSheet(link) {
  const image = element("img", { className: "sheet", alt: "Contact sheet", loading: "lazy", src: link });
  image.onerror = async () => image.replaceWith(problem(await causeOf(link)));
  return section("Contact sheet", element("a", { href: link }, image));
}

function videoFacts(about) {
  const { audio } = about;
  return joined(
    about.frames && formatTime(about.duration),
    pictureFacts(about),
    about.frames && joined(`${+about.fps.toFixed(2)} fps`, counted(about.frames, "frame"), counted(about.gops, "GOP")),
    audio?.codec && `${audio.codec} sound`,
    formatBytes(about.bytes),
  );
}

function showVideo() {
  const { about } = page;
  const place = element("div");
  const files = [...page.files.items, ...page.cards.items].filter(({ name }) => name !== ".gopfs");
  document.getElementById("facts").textContent = videoFacts(about);
  main.append(place, section("Files", ...asFiles(files)));
  if (about.error) return place.append(problem(about.error));
  if (about.cut_error) main.append(section("No clips or GOP files", problem(about.cut_error)));

  attempt(place, async () => {
    const timeline = await Timeline.load("", about.frames);
    const player = new Player(timeline, [new Screen("", about, timeline)]);
    const view = fromTemplate("video");
    const part = (name) => view.querySelector(name);
    part(".stage").prepend(player.element);
    place.append(view);
    main.append(contactSheet(sheetLink(timeline)));
    showRange(part, player, about);
    showPlace(part, player, about);
    player.start();
    showStrip(part(".strip"), player, about);
  });
}
