"""The registry of sources. The config and its schema follow from it."""

from edge_agent.sources.kinds import command, files, folder, iio, microphone, mqtt, serial_port, udp

SourceSettings = (
    microphone.MicrophoneSource
    | files.FilesSource
    | folder.FolderSource
    | serial_port.SerialSource
    | udp.UdpSource
    | command.CommandSource
    | mqtt.MqttSource
    | iio.IioSource
)
