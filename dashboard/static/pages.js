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

  // Dialogs lie outside the element that says whether the theme is dark, so the body repeats it.
  const app = document.querySelector(".stApp");
  const followTheme = () => (document.body.style.colorScheme = getComputedStyle(app).colorScheme);
  new MutationObserver(followTheme).observe(app, { attributeFilter: ["class"] });
  followTheme();
}
