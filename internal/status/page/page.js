// Polls status.json, which is the Report of report.go, and draws it.

import { histogram, lineChart, meter, roundUp } from "./charts.js";
import { fact, html, show, table } from "./dom.js";
import { bytes, compact, count, duration, percent, secondsBetween } from "./format.js";

const pollMilliseconds = 2000;
const timeoutMilliseconds = 5000;
// Where the charts draw the verdict's limits.
const limits = { lagSeconds: 3, hitRate: 0.9, fullShare: 0.8 };
const headlines = {
  ok: "In sync", standby: "Standby", starting: "Starting", warning: "Needs a look", critical: "Needs action", unreachable: "Daemon unreachable",
};

const muted = (...text) => html("p", "muted", ...text);
const badge = (level, text) => html("span", `badge ${level}`, text);

function drawVerdict({ level, reason, others = [] }, name) {
  document.body.dataset.level = level;
  document.title = [headlines[level], name, "cachesync"].filter(Boolean).join(" · ");
  show("level", headlines[level]);
  show("reasons", html("p", "", reason), others.length > 0 && html("ul", "", others.map((other) => html("li", "", other))));
}

function facts(report) {
  return [
    fact("Role", report.role),
    fact("Up for", duration(secondsBetween(report.started, report.time))),
    report.role === "leader" && fact("Fill guard", report.tracking ? "by notices" : "by timer"),
    fact("Version", report.version),
    report.position && fact("Position", html("code", "position", report.position)),
  ];
}

function charts({ history: points = [], lag_seconds: lag, redis }) {
  const latest = points.at(-1) ?? { changes_per_second: 0, repairs_per_second: 0 };
  const values = (...fields) => points.flatMap((point) => fields.map((field) => point[field])).filter((value) => value !== undefined);
  const throughput = ["changes_per_second", "repairs_per_second"];
  const hitRateKnown = redis?.hit_rate !== undefined;
  return [
    lineChart({
      title: "Lag", value: duration(lag), note: "at most; up to 1 s is normal",
      points, fields: ["lag_seconds"], top: roundUp(Math.max(limits.lagSeconds + 1, ...values("lag_seconds"))), limit: limits.lagSeconds,
      format: (seconds) => (seconds ? duration(seconds) : "0"),
    }),
    lineChart({
      title: "Throughput", value: count(latest.changes_per_second),
      note: [html("span", "key series0", "changes/s"), html("span", "key series1", `${count(latest.repairs_per_second)} repairs/s`)],
      points, fields: throughput, top: roundUp(Math.max(10, ...values(...throughput))), format: compact,
    }),
    lineChart({
      title: "Hit rate", value: hitRateKnown ? percent(redis.hit_rate) : "–",
      note: hitRateKnown ? "in the last minute" : redis?.lookups ? "too few lookups to say" : "no figures from Redis",
      points, fields: ["hit_rate"], bottom: Math.floor(5 * Math.min(0.8, ...values("hit_rate"))) / 5, top: 1, limit: limits.hitRate, format: percent,
    }),
  ];
}

function filterPanel(filter, leading) {
  if (!filter) return [html("h4", "", "Filter"), muted(leading ? "None configured." : "Known only while leading.")];
  const heading = html("h4", "", "Filter", filter.trusted ? badge("ok", "trusted") : badge("warning", "not trusted"));
  if (!filter.bytes) return [heading, muted("Being built. Every key passes until then.")];
  return [heading, meter(filter.fill), html("dl", "pairs",
    fact("Fill", percent(filter.fill)), fact("False passes", percent(filter.error_rate)),
    fact("Members", count(filter.members)), fact("Size", bytes(filter.bytes)))];
}

function ttlPanel(sample) {
  const heading = html("h4", "", "Time to live");
  if (!sample) return [heading, muted("No key was sampled in the last minute.")];
  return [heading, ...(sample.ttls ? histogram(sample.ttls, sample.max_ttl_seconds) : []), muted(
    `${count(sample.keys)} sampled: ${percent(sample.null_markers / sample.keys)} null markers, ${percent(sample.no_expiry / sample.keys)} never expire`)];
}

function cacheCard(cache, leading) {
  const { right, drifted } = cache.audit;
  return html("section", "card cache",
    html("div", "identity",
      html("h3", "", cache.name), html("code", "", cache.template), html("span", "muted", cache.table), badge("", cache.on_change),
      cache.sweeping && badge("starting", "sweeping"), cache.problem && badge("warning", "only deletes")),
    cache.problem && html("p", "problem", cache.problem),
    html("div", "", html("h4", "", "Since start"), html("dl", "pairs",
      fact("Changes", count(cache.changes)), fact("Repairs", count(cache.repairs)),
      fact("Audited", count(right + drifted)), fact("Drifted", drifted ? badge("warning", count(drifted)) : "0"),
      fact("Sweeps", count(cache.sweeps)), fact("Pinned", count(cache.pinned)))),
    html("div", "", filterPanel(cache.filter, leading)),
    html("div", "", ttlPanel(cache.sample)));
}

function usage(figures, format) {
  if (!figures) return "–";
  const { used, limit } = figures;
  return limit ? html("span", "usage", meter(used / limit, limits.fullShare), `${format(used)} of ${format(limit)}`) : `${format(used)}, no limit`;
}

function redisTable(redis) {
  if (!redis) return muted("Not sampled yet.");
  const known = (number) => (number === undefined ? "–" : count(number));
  const rows = redis.masters.map((master) => [
    html("span", "", html("code", "", master.addr), !master.up && badge("critical", "no answer")),
    usage(master.memory_bytes, bytes), usage(master.connections, count), known(master.slow_commands), known(master.evicted_keys),
  ]);
  return [rows.length > 0 && table(["Master", "Memory", "Connections", "Over 10 ms", "Evicted"], rows), redis.problem && html("p", "problem", redis.problem)];
}

function sweepTable({ sweeps, time }) {
  if (sweeps.length === 0) return muted("None yet. A sweep rechecks a cache after a change that the binlog cannot spell out, such as TRUNCATE.");
  return table(["Finished", "Cache", "Cause", "Keys", "Mended", "Took"], sweeps.map((sweep) => [
    `${duration(Math.max(1, Math.round(secondsBetween(sweep.began, time) - sweep.seconds)))} ago`,
    sweep.cache, sweep.cause, count(sweep.keys), count(sweep.mended), duration(sweep.seconds),
  ]));
}

function draw(report) {
  drawVerdict(report.verdict, report.name);
  show("name", report.name);
  show("facts", facts(report));
  show("charts", charts(report));
  show("caches", report.caches.map((cache) => cacheCard(cache, report.role === "leader")));
  show("redis", redisTable(report.redis));
  show("sweeps", sweepTable(report));
  document.getElementById("report").hidden = false;
  document.getElementById("leading").hidden = report.role === "standby"; // its zeros would mislead
}

async function fetchReport() {
  const response = await fetch("status.json?history", { signal: AbortSignal.timeout(timeoutMilliseconds) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

let last; // the latest report

function drawUnreachable(error) {
  const age = last ? `The figures below are from ${new Date(last.time).toLocaleTimeString()}. ` : "";
  drawVerdict({ level: "unreachable", reason: `No answer from cachesync (${error.message}). ${age}Trying again.` }, last?.name);
}

function poll() {
  fetchReport().then((report) => draw((last = report)), drawUnreachable).finally(() => setTimeout(poll, pollMilliseconds));
}

poll();
