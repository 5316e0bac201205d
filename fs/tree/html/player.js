
// Plays screens in step. At rest they show decoded frames, as a browser's seeking is not exact.

const TRACK = { width: 1000, height: 100 };

function pathOf(steps) {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("d", steps.join(""));
  return path;
}

class Player {
  // Without screens it keeps time by itself.
  constructor(timeline, screens) {
    Object.assign(this, { timeline, screens, frame: 0, playing: false, speed: 1, watchers: [] });
    this.element = fromTemplate("player");
    const part = (name) => this.element.querySelector(name);
    for (const screen of screens) {
      screen.player = this;
      screen.element.onclick = ({ target }) => target.matches("video, img") && this.toggle();
      part(".screens").append(screen.element);
    }
    part(".play").onclick = () => this.toggle();
    part(".back").onclick = () => this.step(this.frame - 1);
    part(".forward").onclick = () => this.step(this.frame + 1);
    part("#frame").max = timeline.frames - 1;
    part("#frame").onchange = ({ target }) => this.step(parseInt(target.value) || 0);
    part("#frame").onfocus = () => this.pause();
    part(".speed").onchange = ({ target }) => {
      this.speed = Number(target.value);
      this.seek(this.frame);
    };
    this.watch((frame) => {
      part(".play").textContent = this.playing ? "Pause" : "Play";
      part("#frame").value = frame;
      part(".time").value = `${formatTime(timeline.starts[frame], 3)} / ${formatTime(timeline.duration, 3)}`;
    });
    onKeys({
      " ": () => this.toggle(),
      ArrowLeft: () => this.step(this.frame - 1),
      ArrowRight: () => this.step(this.frame + 1),
      Home: () => this.step(0),
      End: () => this.step(Infinity),
    });
  }

  start() {
    this.seek(rememberedNumber("frame"));
    for (const screen of this.screens) screen.cue(this.frame);
  }

  watch(watcher) {
    this.watchers.push(watcher);
    watcher(this.frame);
  }

  moveTo(frame) {
    this.frame = clamp(frame, 0, this.timeline.frames - 1);
    for (const watcher of this.watchers) watcher(this.frame);
  }

  toggle() {
    if (this.playing) this.pause();
    else this.play();
  }

  play() {
    if (this.playing) return;
    this.playing = true;
    this.seek(this.frame === this.timeline.frames - 1 ? 0 : this.frame);
    this.tick();
  }

  // While playing. Ticks may lag behind it, and stop in a hidden tab.
  get time() {
    if (this.screens.length) return this.screens[0].time;
    return this.began.time + ((performance.now() - this.began.at) / 1000) * this.speed;
  }

  get playingFrame() {
    return Number.isNaN(this.time) ? this.frame : this.timeline.frameAt(this.time);
  }

  pause(frame) {
    if (this.playing) this.step(frame ?? this.playingFrame);
  }

  step(frame, rough = false) {
    this.playing = false;
    cancelAnimationFrame(this.ticking);
    for (const screen of this.screens) screen.video.pause();
    this.seek(frame, rough);
  }

  seek(frame, rough = false) {
    this.moveTo(frame);
    if (this.playing) {
      this.began = { at: performance.now(), time: this.timeline.starts[this.frame] };
      for (const screen of this.screens) screen.play(this.frame);
      return;
    }
    remember("frame", this.frame);
    for (const screen of this.screens) if (!rough && screen.holds(this.frame)) screen.cue(this.frame);
    this.wanted = { frame: this.frame, rough };
    if (!this.loading) this.showStills();
  }

  // One frame loads at a time, so a held key piles up no work.
  async showStills() {
    this.loading = true;
    this.element.classList.add("busy");
    while (this.wanted) {
      const { frame, rough } = this.wanted;
      this.wanted = null;
      const stills = await Promise.all(this.screens.map((screen) => screen.prepare(frame, rough)));
      if (!this.playing) for (const show of stills) show();
    }
    this.element.classList.remove("busy");
    this.loading = false;
  }

  tick() {
    if (!this.screens.length && this.time >= this.timeline.duration) return this.pause();
    for (const screen of this.screens.slice(1)) screen.follow(this.time);
    if (this.playingFrame !== this.frame) this.moveTo(this.playingFrame);
    this.ticking = requestAnimationFrame(() => this.tick());
  }

  // How far along the time line a frame starts, from 0 to 1.
  share(frame) {
    return this.timeline.starts[frame] / this.timeline.duration;
  }

  // A drawing along the time line, in TRACK's units, with the playhead. Dragging seeks, and with
  // Shift tells `choose` the first frame and the end.
  track(paths, choose) {
    const drawing = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    drawing.setAttribute("viewBox", `0 0 ${TRACK.width} ${TRACK.height}`);
    drawing.setAttribute("preserveAspectRatio", "none");
    drawing.append(...paths);
    const playhead = element("div", { className: "playhead" });
    const track = element("div", { className: "track" }, drawing, playhead);
    this.watch((frame) => (playhead.style.left = `${100 * this.share(frame)}%`));

    const frameOf = (event) => {
      const box = track.getBoundingClientRect();
      return this.timeline.frameAt(((event.clientX - box.left) / box.width) * this.timeline.duration);
    };
    track.onpointerdown = (down) => {
      if (down.button) return;
      const anchor = frameOf(down);
      const resumes = this.playing;
      track.setPointerCapture(down.pointerId);
      track.onpointermove = (event) => {
        const frame = frameOf(event);
        if (down.shiftKey) choose?.(Math.min(anchor, frame), Math.max(anchor, frame) + 1);
        this.step(frame, true);
      };
      track.onpointerup = track.onpointercancel = () => {
        track.onpointermove = track.onpointerup = track.onpointercancel = null;
        if (resumes) this.play();
        else this.step(this.frame);
      };
      this.step(anchor, true);
    };
    return track;
  }
}
