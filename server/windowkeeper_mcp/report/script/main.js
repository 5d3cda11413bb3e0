// Wiring the controls to the parts of the page.

const TYPING_PAUSE = 120; // milliseconds

function setUpCalls() {
  const [chart, slider, call] = ["chart", "slider", "call"].map(byId);
  const choose = (moment) => moment && update({ moment });
  byId("calls").hidden = false;
  slider.max = moments.length - 1;
  slider.oninput = () => choose(moments[slider.value]);
  call.oninput = () => choose(moments.find((moment) => moment.name === call.value.trim()));
  chart.onclick = (event) => choose(momentAt(event.clientX - chart.getBoundingClientRect().left));
  byId("earlier").onclick = () => choose(moments[view.moment.index - 1]);
  byId("later").onclick = () => choose(moments[view.moment.index + 1]);
  addEventListener("resize", drawChart);
  view.listeners.push(drawChart, () => {
    slider.value = view.moment.index;
    call.value = view.moment.name;
  });
}

function setUpSearch() {
  let pause;
  byId("query").oninput = ({ target }) => {
    clearTimeout(pause);
    pause = setTimeout(() => search(target.value.trim()), TYPING_PAUSE);
  };
  view.listeners.push(drawSearch);
}

if (moments.some((moment) => moment.source !== "now")) setUpCalls();
setUpSearch();
view.listeners.push((changes) => changes.moment && drawWindow());
drawRecords();
update({ moment: view.moment });
