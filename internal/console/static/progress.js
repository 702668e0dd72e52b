// Keeps a running job's page current. The cancel button is outside the part
// that is replaced, so it keeps the keyboard's focus.
const pause = () => new Promise((resume) => setTimeout(resume, 1000));

for (;;) {
  await pause();
  const reply = await fetch(location.href).catch(() => null);
  const page = new DOMParser().parseFromString((await reply?.text()) ?? "", "text/html");
  const live = page.getElementById("live");
  document.getElementById("stale").hidden = live !== null;
  if (live === null) continue;
  if (!live.hasAttribute("data-running") || page.title !== document.title) {
    location.reload();
    break;
  }
  document.getElementById("live").replaceWith(live);
}
