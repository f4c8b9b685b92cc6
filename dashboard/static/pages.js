if (!window.scoredeck) {
  // What the server said of the page that it drew last.
  let view = { tabs: {} };

  // Moves through the browser's history, which Streamlit follows without loading the page again.
  const go = (href) => {
    const to = new URL(href, location);
    const samePage = to.pathname === location.pathname;
    if (to.pathname + to.search !== location.pathname + location.search) {
      keepSubjects();
      history.pushState({}, "", to.pathname + to.search);
    }
    window.dispatchEvent(new PopStateEvent("popstate"));
    const target = samePage && to.hash && document.getElementById(to.hash.slice(1));
    if (target) target.scrollIntoView({ behavior: "smooth" });
    else document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
  };

  // The address that is left gets the experiment and the runs that were on show, so that Back finds the same ones.
  const keepSubjects = () => {
    if (view.path !== location.pathname) return;
    const query = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(view.subjects)) {
      if (query.get(name) === (view.asked[name] ?? null)) query.set(name, value);
    }
    if (query.size) history.replaceState({}, "", `${location.pathname}?${query}`);
  };

  window.scoredeck = { go, drawn: (path, asked, subjects, tabs) => (view = { path, asked, subjects, tabs }) };

  // Our links are real ones, so they open in a new tab too.
  document.addEventListener("click", (event) => {
    const link = event.target.closest(".sd a[href^='/']");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    go(link.href);
  });

  // Streamlit's own menu would drop every parameter.
  const followTab = (event) => {
    const tab = event.target.closest("a[data-testid*=Nav][data-testid$=Link]");
    if (!tab) return;
    event.preventDefault();
    event.stopPropagation();
    go(view.tabs[tab.pathname] ?? tab.pathname);
    tab.closest("[data-testid=stSidebar]")?.querySelector("[data-testid=stSidebarCollapseButton] button")?.click();
  };
  window.addEventListener("click", followTab, true);

  // A list that also takes new names forgets what was typed unless Enter is pressed. Here, leaving it is as good.
  const keepTypedName = (event) => {
    const field = event.target;
    if (!event.isTrusted || !field.matches?.("[class*=st-key-new_name] [role=combobox]")) return;
    if (event.type === "keydown" && event.key !== "Tab") return;
    const options = document.getElementById(field.getAttribute("aria-controls"))?.querySelectorAll("[role=option]");
    [...(options ?? [])].find((option) => [field.value, `Add: ${field.value}`].includes(option.textContent))?.click();
  };
  for (const type of ["blur", "keydown"]) window.addEventListener(type, keepTypedName, true);

  // Two clicks on a button are one action. By the second, the page may have put another button in the same place, such
  // as the next answer's "Right", which only the browser can tell from a click that was meant.
  const DOUBLE_CLICK_MS = 500;
  let last = { at: -Infinity };
  const ignoreSecondClick = (event) => {
    const button = event.target.closest(":is(.stButton, .stFormSubmitButton, .stDownloadButton) button");
    if (!button || !event.isTrusted) return;
    const samePlace = Math.hypot(event.clientX - last.x, event.clientY - last.y) < 10;
    if (event.timeStamp - last.at < DOUBLE_CLICK_MS && (samePlace || button.textContent === last.words)) {
      event.stopImmediatePropagation();
      event.preventDefault();
    } else {
      last = { at: event.timeStamp, x: event.clientX, y: event.clientY, words: button.textContent };
    }
  };
  window.addEventListener("click", ignoreSecondClick, true);

  // Dialogs lie outside the element that says whether the theme is dark, so the body repeats it.
  const app = document.querySelector(".stApp");
  const followTheme = () => (document.body.style.colorScheme = getComputedStyle(app).colorScheme);
  new MutationObserver(followTheme).observe(app, { attributeFilter: ["class"] });
  followTheme();
}
