import {watch} from "./live.js";
import {handleForms} from "./forms.js";
import {handleBedside} from "./bedside.js";

watch();
handleForms();
const bedside = document.getElementById("bedside");
if (bedside) handleBedside(bedside);
