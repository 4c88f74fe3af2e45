"""The registry of outputs: where events and states go."""

from edge_agent.outputs import home_assistant, mqtt
from edge_agent.outputs.output import Output

OUTPUTS: tuple[type[Output], ...] = (mqtt.MqttOutput, home_assistant.HomeAssistantOutput)
