// Every page works without this. It keeps live pages fresh, and shows a form's refusal beside the form.

const REFRESH = 5000;
const parse = async (answer) => new DOMParser().parseFromString(await answer.text(), "text/html");

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("[name=q]")?.select();
  }
});

// A notice is for the visit that follows its form, and not for a reload or a bookmark.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  address.searchParams.delete("n");
  history.replaceState(null, "", address);
}

// On a phone, the menu and the tabs are strips that scroll.
for (const current of document.querySelectorAll("[aria-current]")) {
  current.parentElement.scrollTo({ left: current.offsetLeft - 100 });
}

function offline() {
  const banner = Object.assign(document.createElement("div"), { className: "banner bad offline", role: "alert" });
  banner.append(Object.assign(document.createElement("p"), { textContent: document.body.dataset.offline }));
  return banner;
}

document.addEventListener("input", ({ target }) => target.closest(".card")?.classList.add("edited"));

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const { question, plain } = form.dataset;
  if (question && !confirm(question)) return event.preventDefault();
  if (form.method !== "post" || plain !== undefined) return;
  event.preventDefault();
  const [data, button] = [new FormData(form), form.querySelector("button")];
  const body = form.enctype.startsWith("multipart") ? data : new URLSearchParams(data);
  let refusal;
  button.disabled = true;
  try {
    const answer = await fetch(form.action, { method: "POST", body });
    if (answer.redirected) return location.assign(answer.url);
    const page = await parse(answer);
    if (answer.ok) return document.querySelector("main").replaceWith(page.querySelector("main"));
    refusal = page.querySelector(".banner") ?? offline();
  } catch {
    refusal = offline();
  }
  button.disabled = false;
  document.querySelectorAll("[role=alert], .done").forEach((old) => old.remove());
  refusal.role = "alert";
  if (form.closest(".buttons")) document.querySelector("main").prepend(refusal);
  else form.append(refusal);
  form.closest(".card")?.classList.add("edited");
  refusal.scrollIntoView({ block: "nearest" });
});

// What somebody is using stays as it is.
const isInUse = (part) =>
  part.matches(".edited") ||
  part.querySelector(":focus-visible, button:disabled") ||
  (!getSelection().isCollapsed && getSelection().containsNode(part, true));

function update(page) {
  const [old, fresh] = [document, page].map((it) => [...it.querySelectorAll("#heading, .card")]);
  if (old.map((part) => part.id).join() !== fresh.map((part) => part.id).join()) {
    if (!old.some(isInUse)) document.querySelector("main").replaceWith(page.querySelector("main"));
    return;
  }
  old.forEach((part, at) => {
    if (isInUse(part) || part.isEqualNode(fresh[at])) return;
    const { scrollLeft: left, scrollTop: top } = part.querySelector(".scroll") ?? {};
    part.replaceWith(fresh[at]);
    fresh[at].querySelector(".scroll")?.scrollTo({ left, top });
  });
}

async function refresh() {
  if (!document.hidden && document.querySelector("[data-live]")) {
    try {
      const answer = await fetch(location.href);
      if (answer.redirected) return location.assign(answer.url);
      if (!answer.ok) throw new Error(answer.statusText);
      update(await parse(answer));
      document.querySelector(".offline")?.remove();
    } catch {
      if (!document.querySelector(".offline")) document.querySelector("main").prepend(offline());
    }
  }
  setTimeout(refresh, REFRESH);
}
setTimeout(refresh, REFRESH);
