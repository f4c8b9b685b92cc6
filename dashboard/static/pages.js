if (!window.scoredeckReady) {
  window.scoredeckReady = true;

  // Our links are real ones, so they open in a new tab too. A plain click moves through the browser's history
  // instead, which Streamlit follows without loading the page again.
  document.addEventListener("click", (event) => {
    const link = event.target.closest(".sd a[href^='/']");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    const samePage = link.pathname === location.pathname;
    history.pushState({}, "", link.pathname + link.search);
    window.dispatchEvent(new PopStateEvent("popstate"));
    const target = samePage && link.hash && document.getElementById(link.hash.slice(1));
    if (target) target.scrollIntoView({ behavior: "smooth" });
    else document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
  });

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
