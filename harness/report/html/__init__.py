"""A run as one self-contained HTML page. Python gathers the figures and a script draws them.

`page` runs both targets and hands their rounds to a `chart.Chart`. The chart keeps one
`track.Track` for each side (its jobs' attempts and waits, and its `usage`), and one
`capacity.Capacity` for the cluster. `page.html` holds the text, and the chart's figures as JSON,
which `page.js` draws.
"""
