# Topics of support tickets, named by their keywords. No model is needed.
input: {path: data/tickets.csv, id: ticket_id}
columns: {body: text}
describe: channel
output: ../out/tickets
