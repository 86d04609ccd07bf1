// The list of failed attempts. Everything else on the page works without this script.

const PER_PAGE = 25;
const element = (id) => document.getElementById(id);
const pages = [...document.querySelectorAll("script.page")];
let attempts = [];
let matching = [];
let first = 0;
let scope = {}; // the host and the time range that a link chose

async function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

async function load() {
  const unpacked = await Promise.all(pages.map((page) => unpack(page.dataset.rows)));
  attempts = unpacked.flatMap((rows, page) =>
    rows.map(([time, job, submitHost, owner, host, site, cause, what], place) => {
      const words = `${submitHost}#${job} ${owner} ${host} ${site} ${cause} ${what}`.toLowerCase();
      return { time, job, submitHost, host, cause, what, words, page, place };
    }),
  );
  attempts.sort((one, other) => other.time - one.time);
  filter();
}

function filter() {
  const terms = element("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  // 12.3 means that job, not 112.3 or 12.34.
  const jobs = terms.filter((term) => /^\d+\.\d+$/.test(term) && attempts.some((one) => one.job === term));
  const cause = element("cause").value;
  const from = Number(scope.from ?? -Infinity);
  const to = Number(scope.to ?? Infinity);
  matching = attempts.filter(
    (one) =>
      (!cause || one.cause === cause) &&
      (!scope.host || one.host === scope.host || one.submitHost === scope.host) &&
      one.time >= from &&
      one.time < to &&
      jobs.every((job) => one.job === job) &&
      terms.every((term) => one.words.includes(term)),
  );
  show(0);
}

function utc(time) {
  return new Date(time * 1000).toISOString().slice(0, 19).replace("T", " ");
}

function show(start) {
  first = start;
  const visible = matching.slice(first, first + PER_PAGE);
  const number = (value) => value.toLocaleString("en");
  const range = `${number(first + 1)} to ${number(first + visible.length)} of ${number(matching.length)}`;
  const host = scope.host ? ` on ${scope.host}` : "";
  const period = scope.from ? ` from ${utc(scope.from)} to ${utc(scope.to)}` : "";
  element("status").textContent = visible.length
    ? `${range}${host}${period}. Open one to see both sides.`
    : `No listed attempt matches${host}${period}.`;
  element("list").tBodies[0].replaceChildren(...visible.map(rowOf));
  element("previous").disabled = first === 0;
  element("next").disabled = first + PER_PAGE >= matching.length;
}

function rowOf(attempt) {
  const row = document.createElement("tr");
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: utc(attempt.time) });
  button.setAttribute("aria-expanded", "false");
  row.insertCell().append(button);
  for (const text of [attempt.job, attempt.host, attempt.cause, attempt.what]) row.insertCell().textContent = text;
  row.cells[1].title = attempt.submitHost;
  let details;
  row.addEventListener("click", async (event) => {
    if (event.target !== button && String(getSelection())) return;
    const opening = button.getAttribute("aria-expanded") === "false";
    button.setAttribute("aria-expanded", opening);
    if (details) return void (details.hidden = !opening);
    details = Object.assign(document.createElement("tr"), { className: "details" });
    row.after(details);
    // This markup was escaped when the report was written, and the page's policy lets nothing in it run or load.
    const markup = (await unpack(pages[attempt.page].textContent))[attempt.place];
    Object.assign(details.insertCell(), { colSpan: row.cells.length, innerHTML: markup });
  });
  return row;
}

// Where a live page would lead to another, a link here is #PAGE?PARAMETERS and narrows the list.
function follow(href) {
  const [page, query] = href.slice(1).split("?");
  const { name, id, since, until } = Object.fromEntries(new URLSearchParams(query));
  const range = since && { from: Date.parse(since) / 1000, to: Date.parse(until) / 1000 };
  const chosen = page === "cause" || page === "host" ? { [page]: name } : { words: name ?? id };
  choose({ ...chosen, ...range, ...(page === "cluster" && { words: `${id}.` }) });
}

function choose({ cause = "", words = "", host, from, to }) {
  scope = { host, from, to };
  element("search").value = words;
  element("cause").value = cause;
  filter();
}

if (pages.length) {
  element("search").addEventListener("input", filter);
  element("cause").addEventListener("change", filter);
  element("clear").addEventListener("click", () => choose({}));
  element("previous").addEventListener("click", () => show(first - PER_PAGE));
  element("next").addEventListener("click", () => show(first + PER_PAGE));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    const href = link?.getAttribute("href") ?? link?.getAttribute("xlink:href");
    if (!/^#\w*\?/.test(href)) return;
    event.preventDefault();
    follow(href);
    element("failures").scrollIntoView();
    element("failures").focus();
  });
  load().catch((error) => {
    element("status").textContent = `This browser cannot unpack the list: ${error.message}`;
  });
}
