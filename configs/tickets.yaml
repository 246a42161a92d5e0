# Topics of support tickets, named by their keywords. No model is needed.
input: {path: data/tickets.csv, id: ticket_id}
columns: {body: text}
describe: channel
checks: {min_clusters: 3}
output: ../out/tickets
