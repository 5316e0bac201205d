// What all pages share. A "link" is a percent-encoded path, and only ever a URL. Whatever else
// comes from a dataset goes into the document as a text node, never as markup.
"use strict";

const page = JSON.parse(document.getElementById("page").textContent);
const main = document.querySelector("main");
const ownScripts = new URL(".", document.currentScript.src).href;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const note = (text) => element("p", { className: "note" }, text);
const badge = (text) => element("span", { className: "badge" }, text);
const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function section(title, ...children) {
  const bar = element("div", { className: "bar" }, element("h2", {}, title));
  return element("section", {}, bar, ...children);
}

// Unlike decodeURIComponent, it takes bytes that are no UTF-8.
function textOf(link) {
  return link.replace(/(%[0-9A-F]{2})+/gi, (run) => {
    const bytes = run.slice(1).split("%").map((digits) => parseInt(digits, 16));
    return new TextDecoder().decode(Uint8Array.from(bytes));
  });
}

// Loads an answer as a script, since a file:// page may not fetch. `directory` is one of ours.
function ask(question, number, link = "", directory = "") {
  const scripts = directory ? `${directory}%25page/` : ownScripts;
  const text = encodeURIComponent(link.replaceAll("/", "%2F"));
  return new Promise((resolve, reject) => {
    const script = element("script", { src: `${scripts}${question}@${number}@${text}.js` });
    script.onload = script.onerror = () => {
      script.remove();
      const answer = script.answer ?? { error: "gopfs did not answer. Is it still running?" };
      if (answer.error) reject(new Error(answer.error));
      else resolve(answer);
    };
    document.head.append(script);
  });
}

function problem(text, retry) {
  const box = element("div", { className: "problem", role: "alert" }, text);
  const onclick = (event) => {
    event.preventDefault();
    box.remove();
    retry();
  };
  if (retry) box.append(element("button", { onclick }, "Try again"));
  return box;
}

// Runs `work`, and shows its failure in `place`.
async function attempt(place, work) {
  try {
    await work();
  } catch (error) {
    place.append(problem(error.message, () => attempt(place, work)));
  }
}

// Why an image or a video did not load. Only a server can be asked.
async function causeOf(link) {
  const response = await fetch(link, { headers: { Range: "bytes=0-0" } }).catch(() => null);
  if (response && !response.ok) return response.text();
  return `${textOf(link)} can't be shown. If reading it failed, .gopfs/errors.jsonl has the cause.`;
}

function loadImage(link) {
  return new Promise((resolve, reject) => {
    const image = element("img", { alt: "", src: link });
    image.onload = () => resolve(image);
    image.onerror = async () => reject(new Error(await causeOf(link)));
  });
}

// The option that makes a video's pictures fit, without enlarging them.
function sizeWithin(about, width, height) {
  if (about.width <= width && about.height <= height) return "";
  return about.width * height > about.height * width ? `@${width}x` : `@x${height}`;
}

const formatCount = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatNumber = (value) => String(Number.isInteger(value) ? value : +value.toPrecision(4));
const joined = (...facts) => facts.filter(Boolean).join(" · ");

function formatBytes(bytes) {
  const power = clamp(Math.floor(Math.log10(bytes) / 3), 0, 4);
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function formatTime(seconds, decimals = seconds < 10 ? 1 : 0) {
  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const two = (number) => String(number % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`;
  return `${start}:${two(whole)}${fraction ? `.${fraction}` : ""}`;
}

// The URL's fragment keeps the place, for Back and for sharing.
const state = new URLSearchParams(location.hash.slice(1));
let savingState;

function remember(key, value) {
  if (value) state.set(key, value);
  else state.delete(key);
  clearTimeout(savingState);
  // Browsers limit how often it may change.
  savingState = setTimeout(() => history.replaceState(null, "", `${location.pathname}#${state}`.replace(/#$/, "")), 100);
}

const rememberedNumber = (key) => Math.max(parseInt(state.get(key)) || 0, 0);

// Keys are named as in "ArrowLeft", "Shift+ArrowLeft" and "i".
function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const isCharacter = event.key.length === 1;
    const name = isCharacter ? event.key.toLowerCase() : (event.shiftKey ? "Shift+" : "") + event.key;
    const taken = event.target.closest(name === " " ? "input, select, button" : "input, select");
    if (taken || event.ctrlKey || event.metaKey || event.altKey || !actions[name]) return;
    event.preventDefault();
    actions[name]();
  });
}

// The clipboard's newer interface is missing from pages that come by plain HTTP.
function copyPath(anchor, button) {
  const path = location.protocol === "file:" ? textOf(anchor.pathname) : anchor.href;
  const oncopy = (event) => {
    event.clipboardData.setData("text/plain", path);
    event.preventDefault();
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1200);
  };
  getSelection().selectAllChildren(anchor);
  document.addEventListener("copy", oncopy, { once: true });
  document.execCommand("copy");
}

// The cells of a `.paths` grid, from pairs of a label and a link.
function pathCells(paths) {
  return paths.filter(Boolean).flatMap(([label, link]) => {
    const anchor = element("a", { href: link }, textOf(link));
    const button = element("button", { ariaLabel: `Copy the path: ${label}` }, "Copy");
    button.onclick = () => copyPath(anchor, button);
    return [note(label), anchor, button];
  });
}
