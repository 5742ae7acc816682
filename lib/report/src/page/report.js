for (const button of document.querySelectorAll("button")) {
  button.onclick = () => {
    const svg = new XMLSerializer().serializeToString(button.closest("figure").querySelector("svg"));
    const link = document.createElement("a");
    link.href = "data:image/svg+xml," + encodeURIComponent(svg);
    link.download = button.dataset.name;
    link.click();
  };
}
