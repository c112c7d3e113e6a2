// Says how old a saved downtime sheet is, by the clock of whatever it is opened on.
const age = document.getElementById("age");

function showAge() {
  const minutes = Math.floor((Date.now() - Number(age.dataset.madeAt)) / 60000);
  const words = minutes < 120 ? `${minutes} minutes` : minutes < 48 * 60 ? `${Math.floor(minutes / 60)} hours` : `${Math.floor(minutes / 1440)} days`;
  age.textContent = `This sheet is ${words} old. Patients may have come, gone or got worse since.`;
  age.hidden = minutes < 15;
}

showAge();
setInterval(showAge, 30000);
