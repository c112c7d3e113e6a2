import {watch} from "./live.js";
import {handleForms} from "./forms.js";
import {handleBedside} from "./bedside.js";
import {handleMapping} from "./mapping.js";
import {handleNotes} from "./notes.js";
import {handlePolicy} from "./policy.js";
import {guardSession} from "./session.js";

guardSession();
watch();
handleForms();
const bedside = document.getElementById("bedside");
if (bedside) handleBedside(bedside);
const mapping = document.getElementById("map");
if (mapping) handleMapping(mapping);
const notes = document.getElementById("notes");
if (notes) handleNotes(notes);
const policy = document.getElementById("policy");
if (policy) handlePolicy(policy);
