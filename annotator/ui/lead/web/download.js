// Fetches a file once for each press of its button, and says why if there is none.

/** @param {string} address */
async function saveDownload(address) {
  const reply = await fetch(address);
  if (!reply.ok) throw new Error(await reply.text());
  const link = document.createElement("a");
  link.download = decodeURIComponent(reply.headers.get("Content-Disposition")?.split("''")[1] ?? "");
  link.href = URL.createObjectURL(await reply.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** @param {{parentElement: HTMLElement, data: {address: string, press: string}}} component */
export default function mountDownload({ parentElement, data }) {
  // Streamlit calls this again when the theme or the connection changes.
  if (sessionStorage.getItem("annotator-download") === data.press) return;
  sessionStorage.setItem("annotator-download", data.press);
  const news = document.createElement("div");
  news.setAttribute("role", "status");
  news.textContent = "Making the file…";
  parentElement.replaceChildren(news);
  saveDownload(data.address).then(
    () => news.remove(),
    (error) => {
      news.style.color = "var(--st-red-text-color)";
      news.textContent = `Nothing was downloaded. ${error.message}`;
    },
  );
}
