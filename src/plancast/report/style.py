"""The report's style sheet."""

STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5b6675; --rule: #dde2e8;
  --paper: #fff; --trained: #0b7a5b; --accurate: #2f6fd0; --naive: #b9770e; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6eaf0; --soft: #9aa5b4; --rule: #333c48;
  --paper: #14181e; --trained: #43c59e; --accurate: #74a7f5; --naive: #e0a845; } }
body { font: 16px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 56rem; margin: 0 auto; padding: 2rem 1rem; overflow-wrap: break-word; }
h1 { font-size: clamp(1.3rem, 4vw, 1.8rem); line-height: 1.25; margin: .3rem 0 1rem; }
h2 { font-size: 1.2rem; margin: 2.5rem 0 .5rem; }
.note, .legend, .levels, .times { color: var(--soft); font-size: .85rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: .92rem; }
th, td { padding: .35rem .5rem; border-bottom: 1px solid var(--rule); vertical-align: top; }
.text { text-align: left; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
figure { margin: 1.2rem 0; break-inside: avoid; }
figcaption { font-weight: 600; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1rem; margin-bottom: 1rem; }
.legend i { display: inline-block; width: 1rem; margin-right: .35rem; vertical-align: middle;
  border-top: 3px solid; }
.legend i.band { border-top-width: 10px; opacity: .25; }
.plot { display: grid; grid-template-columns: minmax(4.5rem, auto) minmax(0, 1fr); gap: .5rem; }
.levels, .times { display: flex; justify-content: space-between; }
.levels { flex-direction: column; text-align: right; line-height: 0; }
.times { grid-column: 2; gap: 1rem; white-space: nowrap; }
svg { width: 100%; height: 13rem; overflow: visible; }
svg * { vector-effect: non-scaling-stroke; }
polyline { fill: none; stroke: currentColor; stroke-width: 1.7; stroke-linejoin: round; }
polygon { fill: currentColor; opacity: .18; }
.grid { stroke: var(--rule); }
.trained { color: var(--trained); } .accurate, .band { color: var(--accurate); }
.naive { color: var(--naive); } .actual { color: var(--ink); }
@media (max-width: 36rem) {
  table, .levels, .times { font-size: .8rem; } th, td { padding: .3rem .25rem; }
  .plot { grid-template-columns: auto minmax(0, 1fr); }
  .times :not(:first-child, :last-child) { display: none; }
  .stacked tr { display: flex; flex-wrap: wrap; }
  .stacked .text { width: 100%; padding-bottom: 0; border: 0; color: var(--soft); }
  .stacked .number { flex: 1; }
}
"""
