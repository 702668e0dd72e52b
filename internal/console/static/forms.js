// A preview of a deep queue takes some seconds. Until it arrives, the page that asked for it shows how far it has got.
const panel = document.getElementById("previewing");
let timer;

// A dry run may take a moment to begin, so only several answers without one end the asking.
function askSoon(tries = 10) {
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const progress = await fetch("/preview/progress").then((reply) => reply.json()).catch(() => null);
    panel.hidden = !progress;
    if (progress) {
      panel.querySelector("p").textContent = progress.text;
      panel.querySelector("progress").value = progress.percent;
    }
    if (progress || tries > 1) askSoon(progress ? tries : tries - 1);
  }, 300);
}

function atWork(control) {
  if (!control) return;
  control.setAttribute("aria-busy", "true");
  askSoon();
}

addEventListener("submit", ({ submitter }) => {
  if (!submitter?.formAction.endsWith("/download")) atWork(submitter);
});
addEventListener("click", (event) => {
  if (!event.ctrlKey && !event.metaKey && !event.shiftKey) atWork(event.target.closest("a[href^='/change']"));
});
addEventListener("pageshow", () => {
  panel.hidden = true;
  document.querySelectorAll("[aria-busy]").forEach((control) => control.removeAttribute("aria-busy"));
});
