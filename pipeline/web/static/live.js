"use strict";
// Keeps the page current. Everything on it can be read and followed without this script.

const PULSE_MS = 1000; // between asking whether an incident has changed
const REFRESH_MS = 10000; // between fetches of the whole page if none has
const PATIENCE_MS = 30000;
const main = document.querySelector("main");
const offline = document.getElementById("offline");
const pause = document.getElementById("pause");
let updated = Date.now();
let took = 0;

// Changes only what differs, so that focus, selection, scrolling and open folds stay as they are.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches("details.range[open], button.copy")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttributeNode(name);
    if (name === "open" || old.getAttribute(name) === value?.value) continue;
    if (value) old.setAttributeNode(value.cloneNode());
    else old.removeAttribute(name);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const kept = new Map();
  for (const child of [...old.children]) {
    if (child.id && wanted.has(child.id)) kept.set(child.id, child);
    else if (child.id) child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const partner = child.id ? kept.get(child.id) : next && !next.id && next.nodeName === child.nodeName && next;
    // What lies before a kept element goes, since moving the element would take its focus.
    while (partner && next && next !== partner && !next.id) {
      next = next.nextSibling;
      (next?.previousSibling ?? old.lastChild).remove();
    }
    kept.delete(child.id);
    if (partner && partner === next) next = next.nextSibling;
    else old.insertBefore(partner || child, next);
    if (partner) morph(partner, child);
  }
  while (next) {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  }
}

async function get(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 503) throw new Error("The store does not answer");
  if (!response.ok) throw new Error(`The server answers with status ${response.status}`);
  return response.text();
}

async function refresh() {
  const began = Date.now();
  // The server escaped this markup, and the page's policy lets nothing in it run or load.
  const fresh = new DOMParser().parseFromString(await get(location.pathname + location.search), "text/html");
  const focused = document.activeElement;
  morph(main, fresh.querySelector("main"));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  document.title = fresh.title;
  updated = Date.now();
  took = updated - began;
}

function say(why) {
  const text = why && `${why}. This page is as of ${new Date(updated).toISOString().slice(11, 19)} UTC.`;
  if (offline.textContent !== text) offline.textContent = text;
  offline.hidden = !why;
}

async function watch() {
  if (pause.getAttribute("aria-pressed") === "true") say("Paused");
  else if (!document.hidden) {
    try {
      // A page that is slow to make must not keep the store busy.
      const changed = (await get("pulse")) !== main.dataset.pulse;
      if (Date.now() - updated >= (changed ? took : Math.max(REFRESH_MS, 10 * took))) await refresh();
      say("");
    } catch (error) {
      if (main.dataset.pulse) say(`Not updating. ${error.name === "Error" ? error.message : "The server does not answer"}`);
      await new Promise((resolve) => setTimeout(resolve, 2 * PULSE_MS));
    }
  }
  setTimeout(watch, PULSE_MS);
}

if (main.dataset.pulse || main.querySelector("[data-retry]")) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    const pausing = pause.getAttribute("aria-pressed") === "false";
    pause.setAttribute("aria-pressed", pausing);
    say(pausing ? "Paused" : "");
  });
  setTimeout(watch, PULSE_MS);
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, textarea")) return;
  event.preventDefault();
  document.getElementById("q").select();
});
