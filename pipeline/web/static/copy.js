"use strict";
// The buttons that copy a command.

document.body.classList.add("has-script");
document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  const code = target.parentElement.querySelector("code");
  let copied = true;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // Over plain HTTP beyond loopback, browsers offer only the older way.
    getSelection().selectAllChildren(code);
    copied = document.execCommand("copy");
  }
  target.textContent = copied ? "Copied" : "Press Ctrl-C";
  setTimeout(() => (target.textContent = "Copy"), 2000);
});
