// A preview of a deep queue takes some seconds, so the control that asked for it shows that it is at work.
addEventListener("submit", ({ submitter }) => {
  if (!submitter?.formAction.endsWith("/download")) submitter?.setAttribute("aria-busy", "true");
});
addEventListener("click", (event) => {
  if (!event.ctrlKey && !event.metaKey && !event.shiftKey) event.target.closest("a[href^='/change']")?.setAttribute("aria-busy", "true");
});
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((control) => control.removeAttribute("aria-busy")));
