// The entry point that memory, the timeline and traffic all show.

const steps = data.steps ?? [];
/** @type {((step: Step) => void)[]} */
const stepListeners = [];

/** @param {Step} step */
function chooseStep(step) {
  for (const part of selectAll("[data-step]"))
    part.hidden = Number(part.dataset.step) !== step.index;
  for (const listener of stepListeners) listener(step);
}

/** Returns a picker, which follows the others. @param {(step: Step) => void} draw */
function followStep(draw) {
  const choices = steps.map((step) => step.name);
  const { select, label } = picker("Entry point", choices, (index) => chooseStep(steps[index]));
  stepListeners.push((step) => (select.selectedIndex = steps.indexOf(step)), draw);
  return label;
}

function showFirstStep() {
  const first = steps.find((step) => step.index === data.firstStep);
  if (first) chooseStep(first);
}
