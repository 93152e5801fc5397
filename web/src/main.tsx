import { render } from "preact";
import { redeemTicket } from "./api/session";
import { App } from "./shell/app";
import "./styles/index.css";

redeemTicket();
addEventListener("hashchange", redeemTicket);

const root = document.getElementById("app");
if (root) render(<App />, root);
