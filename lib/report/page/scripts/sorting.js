// Sorting a table by a click on a title. A third click brings back the order that it came in.

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const [head, ...rows] = table.rows;
  const titles = [...head.cells];
  titles.forEach((title, column) => {
    const isNumber = title.classList.contains("number");
    const orders = isNumber ? ["descending", "ascending"] : ["ascending", "descending"];
    /** @type {(a: HTMLElement, b: HTMLElement, sign: number) => number} */
    const compare = (a, b, sign) => {
      if (!isNumber)
        return (
          sign * String(a.textContent).localeCompare(String(b.textContent), "en", { numeric: true })
        );
      const [x, y] = [a.dataset.key, b.dataset.key];
      // What is unknown comes last either way.
      return x && y ? sign * (Number(x) - Number(y)) : Number(!x) - Number(!y);
    };
    const click = () => {
      const order = orders[orders.indexOf(title.ariaSort ?? "") + 1] ?? null;
      for (const other of titles) other.ariaSort = other === title ? order : null;
      const sign = order === "ascending" ? 1 : -1;
      const sorted = rows.toSorted((a, b) => compare(a.cells[column], b.cells[column], sign));
      head.after(...(order ? sorted : rows));
    };
    setChildren(title, element("button", { type: "button", click }, title.textContent));
  });
}
