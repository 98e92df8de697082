"""A run as one self-contained HTML page. Python gathers the figures and scripts draw them.

`page` runs both targets and hands their rounds to a `chart.Chart`. The chart keeps a `track.Track`
for each side (its jobs' waits and attempts), the amounts of `usage`, and the `nearby_rounds`.
At the end `plots` chooses what is drawn. `page.html` holds the text, and the figures as JSON.

The scripts run as one: `model.js` reads the figures, `story.js` tells a job's history, `charts.js`
draws, and `controls.js` listens to the user.
"""
