// Keeps a running job's page current. The cancel button is outside the part
// that is replaced, so it keeps the keyboard's focus.
const pause = () => new Promise((resume) => setTimeout(resume, 1000));

for (;;) {
  await pause();
  const source = await fetch(location.href).then((reply) => reply.text()).catch(() => "");
  const page = new DOMParser().parseFromString(source, "text/html");
  const live = page.getElementById("live");
  document.getElementById("stale").hidden = live !== null;
  if (live === null) continue;
  if (page.title !== document.title) { // the title has the job's state in it
    location.reload();
    break;
  }
  document.getElementById("live").replaceWith(live);
}
