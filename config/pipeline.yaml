# Parameters of the pipeline, for any namespace, fused or split. The values here are the defaults.
# Copy this file, change it, and launch with params_file:=YOUR_FILE.
/**:
  ros__parameters:
    # Each is a shipped model's name, a model folder, or "none".
    enhancer: default
    detector: default

    # auto: TensorRT where it runs, otherwise the CPU. tensorrt: an error where it cannot. cpu.
    backend: auto

    # The lowest score that is published, from 0.0 to 1.0. Can be set while running.
    min_score: 0.3

    # The quality of the compressed topics, from 1 to 100. Can be set while running.
    jpeg_quality: 85

    # The input's QoS. auto follows the camera; reliable and best_effort insist.
    reliability: auto

    # How many bits of a 16-bit camera's values are used, from 8 to 16.
    # 0 takes 10, 12 or 16, whichever holds the brightest frame so far.
    significant_bits: 0

    # The rate at which source:= replays a folder of images, from 0.5 to 240.0.
    still_rate_hz: 10.0
