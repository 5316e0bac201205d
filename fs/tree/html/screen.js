
// One video on a page: when its frames start, and the element that plays it.

// The last place whose value is at most `value`, or 0.
function placeIn(sorted, value) {
  let low = 0;
  for (let high = sorted.length; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

class Timeline {
  // `starts` has the seconds at which each frame starts, and at which the last one ends.
  constructor(starts) {
    this.starts = starts;
    this.frames = starts.length - 1;
    this.duration = starts[this.frames];
    this.keyframes = [];
    this.sizes = [];
  }

  static async load(directory, frames) {
    const first = await ask("timeline", 0, "", directory);
    const parts = [first];
    for (let from = first.next; from < frames; from += first.next) parts.push(ask("timeline", from, "", directory));
    const answers = await Promise.all(parts);
    const starts = new Float64Array(frames + 1);
    let frame = 0;
    let ticks = 0;
    for (const { durations, timescale } of answers)
      for (let run = 0; run < durations.length; run += 2)
        for (let left = durations[run]; left > 0; left--) {
          ticks += durations[run + 1];
          starts[++frame] = ticks / timescale;
        }
    const timeline = new Timeline(starts);
    for (const { gops } of answers)
      gops.forEach((value, at) => (at % 2 ? timeline.sizes : timeline.keyframes).push(value));
    return timeline;
  }

  frameAt(seconds) {
    return Math.min(placeIn(this.starts, seconds + 1e-5), this.frames - 1);
  }

  gopOf(frame) {
    return placeIn(this.keyframes, frame);
  }
}

// What a browser can't play is encoded in pieces, each while the one before it plays.
const PIECE = { seconds: 4, frames: 240, width: 1280, height: 720 };

class Screen {
  constructor(directory, about, timeline, name) {
    Object.assign(this, { directory, about, timeline });
    this.encodes = !about.extension;
    this.video = element("video");
    this.still = element("img", { alt: "", hidden: true });
    this.label = badge("");
    this.element = element("div", { className: "screen" }, this.video, this.still, this.label);
    this.element.style.aspectRatio = `${about.width} / ${about.height}`;
    if (name) this.element.append(element("a", { className: "badge camera", href: `${directory}index.html` }, name));
  }

  // A clip starts at time 0 whatever the stored video does, and a browser can seek in it.
  pieceFrom(first) {
    const { timeline, about, directory } = this;
    let end = timeline.frames;
    let link = `${directory}clips/0-.${about.extension}`;
    if (this.encodes) {
      const due = placeIn(timeline.starts, timeline.starts[first] + PIECE.seconds);
      end = clamp(due, first + 1, first + PIECE.frames);
      link = `${directory}clips/${first}-${end}${sizeWithin(about, PIECE.width, PIECE.height)}@encode.mp4`;
    }
    const video = element("video", { src: link, preload: this.encodes ? "auto" : "metadata", playsInline: true });
    return { first: this.encodes ? first : 0, end, link, video };
  }

  // Makes the video element stand at a frame.
  cue(frame) {
    if (!this.holds(frame)) {
      const piece = this.following?.first === frame ? this.following : this.pieceFrom(frame);
      this.following = null;
      this.use(piece);
    }
    const { starts } = this.timeline;
    const within = frame === this.piece.first ? 0 : (starts[frame + 1] - starts[frame]) / 4;
    const time = starts[frame] - starts[this.piece.first] + within;
    if (this.video.currentTime !== time) this.video.currentTime = time;
  }

  holds(frame) {
    return this.piece && frame >= this.piece.first && frame < this.piece.end;
  }

  use(piece) {
    const { video } = piece;
    const whileInUse = (action) => () => video === this.video && action();
    this.video.replaceWith(video);
    this.video.removeAttribute("src");
    this.video.load();
    Object.assign(this, { piece, video });
    video.muted = this.player.screens[0] !== this;
    video.onerror = whileInUse(() => this.failed());
    // With a codec that it lacks, a browser may play just the sound.
    video.onloadedmetadata = whileInUse(() => video.videoWidth || this.failed());
    video.onplay = whileInUse(() => video.paused || this.player.play());
    video.onpause = whileInUse(() => video.paused && !video.ended && this.player.pause());
    video.onplaying = whileInUse(() => this.playing());
    video.onended = whileInUse(() => this.ended());
    if (video.error) this.failed();
  }

  async failed() {
    const { link } = this.piece;
    this.piece = null;
    if (this.encodes) {
      this.player.pause();
      return this.complain(await causeOf(link), () => this.player.play());
    }
    this.encodes = true;
    if (this.player.playing) this.play(this.player.frame);
    else this.cue(this.player.frame);
  }

  complain(text, retry) {
    this.element.querySelector(".problem")?.remove();
    if (text) this.element.append(problem(text, retry));
  }

  play(frame) {
    this.complain("");
    this.cue(frame);
    this.video.playbackRate = this.player.speed;
    if (this.encodes) this.label.textContent = "encoding…";
    // Its events tell of a failure, and a pause is none.
    this.video.play().catch(() => {});
  }

  playing() {
    if (!this.player.playing) return;
    this.still.hidden = true;
    this.label.textContent = this.encodes ? "re-encoded for this browser" : "";
    if (this.piece.end < this.timeline.frames) this.following ??= this.pieceFrom(this.piece.end);
  }

  ended() {
    if (!this.player.playing) return;
    if (this.piece.end < this.timeline.frames) this.play(this.piece.end);
    else if (this.player.screens[0] === this) this.player.pause(this.timeline.frames - 1);
  }

  get time() {
    return this.piece ? this.timeline.starts[this.piece.first] + this.video.currentTime : NaN;
  }

  // A small lag is made up by speed, since a seek would show.
  follow(time) {
    const lag = time - this.time;
    if (this.video.seeking || this.video.readyState < HTMLMediaElement.HAVE_FUTURE_DATA || Number.isNaN(lag)) return;
    if (Math.abs(lag) > 0.5 * this.player.speed) this.play(this.timeline.frameAt(time));
    else this.video.playbackRate = this.player.speed * (Math.abs(lag) < 0.015 ? 1 : clamp(1 + 4 * lag, 0.5, 2));
  }

  // Loads a frame as gopfs decodes it. The result shows it, together with its number.
  async prepare(frame, rough) {
    const suffix = rough ? `${sizeWithin(this.about, 640, 480)}.jpg` : ".png";
    try {
      const image = await loadImage(`${this.directory}frames/${frame}${suffix}`);
      return () => {
        this.complain("");
        this.still.replaceWith(image);
        this.still = Object.assign(image, { alt: `Frame ${frame}` });
        this.label.textContent = `frame ${frame}`;
      };
    } catch (error) {
      return () => this.complain(`Frame ${frame}: ${error.message}`, () => this.player.seek(frame));
    }
  }
}
