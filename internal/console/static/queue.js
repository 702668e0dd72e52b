// Small comforts for a queue's page, which works without them.
import "./forms.js";

const boxes = [...document.querySelectorAll(".message input")];
const all = document.getElementById("tick-all");

function countTicks() {
  const ticked = boxes.filter((box) => box.checked).length;
  all.checked = ticked === boxes.length;
  all.indeterminate = ticked > 0 && !all.checked;
  document.getElementById("ticked").textContent = ticked ? `${ticked} ticked:` : "Ticked:";
  for (const button of all.form.querySelectorAll("button")) button.disabled = ticked === 0;
}

if (all) {
  all.hidden = false;
  all.addEventListener("input", () => boxes.forEach((box) => (box.checked = all.checked)));
  all.form.addEventListener("change", countTicks);
  addEventListener("pageshow", () => setTimeout(countTicks)); // Back restores the ticks
  countTicks();
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=checkbox])")) return;
  event.preventDefault();
  const box = document.querySelector("[name=q][type=search]");
  box?.focus();
  box?.select();
});

// The status is a reading's progress, or else its age and the queue's depth. Asking for it reads no queue.
const { ask, after, reading } = document.getElementById("status").dataset;
const inProgress = reading !== undefined;
async function refresh() {
  if (inProgress || !document.hidden) {
    const source = await fetch(ask).then((reply) => reply.text()).catch(() => "");
    const status = new DOMParser().parseFromString(source, "text/html").getElementById("status");
    const shown = document.getElementById("status");
    if (status && "reading" in status.dataset === inProgress) {
      if (!shown.contains(document.activeElement)) shown.replaceWith(status);
    } else if (inProgress) {
      return location.reload();
    }
  }
  setTimeout(refresh, inProgress ? after : 15000);
}
if (ask) setTimeout(refresh, after);
