// Keeps a running job's page current. The cancel button is outside the part
// that is replaced, so it keeps the keyboard's focus.
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

// Most jobs are over in a moment, so the first looks come sooner.
for (let wait = 200; ; wait = Math.min(2 * wait, 1000)) {
  await pause(wait);
  const source = await fetch(location.href).then((reply) => reply.text()).catch(() => "");
  const page = new DOMParser().parseFromString(source, "text/html");
  // A page without a title is none of the console's, but perhaps a tunnel's.
  const answered = page.title.endsWith("Warrener");
  document.getElementById("stale").hidden = answered;
  if (!answered) continue;
  // The title has the job's state in it. It also changes when a restarted console asks for its new address.
  if (page.title !== document.title) {
    location.reload();
    break;
  }
  document.getElementById("live").replaceWith(page.getElementById("live"));
}
