"""Have Prefect post to a webhook, such as Slack's or Mattermost's, when a run fails, crashes or is missed.

PREFECT_API_URL=http://127.0.0.1:4200/api WEBHOOK_URL=https://... python deploy/notify.py
"""

import os

from covey.tracking import quiet_defaults

NAME = "covey: tell of a failed run"


def main(url):
    quiet_defaults()
    from prefect.automations import Automation
    from prefect.blocks.notifications import CustomWebhookNotificationBlock
    from prefect.client.orchestration import get_client
    from prefect.events.actions import SendNotification
    from prefect.events.schemas.automations import EventTrigger

    # A webhook's address is its password, so it goes among the block's secrets.
    block = CustomWebhookNotificationBlock(
        name="covey", url="{{url}}", secrets={"url": url}, json_data={"text": "{{subject}}\n{{body}}"}
    )
    trigger = EventTrigger(
        expect={f"prefect.flow-run.{state}" for state in ("Failed", "Crashed", "Missed")},
        match_related={"prefect.resource.role": "flow", "prefect.resource.name": "covey"},
    )
    action = SendNotification(
        block_document_id=block.save("covey-failures", overwrite=True),
        subject="{{ flow_run.state.name }}: {{ flow_run.name }}",
        body="{{ flow_run.state.message }}",
    )
    if not get_client(sync_client=True).read_automations_by_name(NAME):
        Automation(name=NAME, trigger=trigger, actions=[action]).create()


if __name__ == "__main__":
    main(os.environ["WEBHOOK_URL"])
