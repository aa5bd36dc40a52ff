# Parameters of the pipeline, for any namespace, fused or split. The values here are the defaults.
# Copy this file, change it, and launch with params_file:=YOUR_FILE.
# "Live" ones can be set while running. A list may be [a, b] or the text "a, b".
/**:
  ros__parameters:
    # --- Models
    # Live. Each is a shipped model's name, a model folder, or "none".
    enhancer: default
    detector: default
    # auto: TensorRT where it runs, otherwise the CPU. tensorrt: an error where it cannot. cpu.
    backend: auto
    # The most CPU threads to use; 0 is one for each core.
    threads: 0
    # Live. How much of the enhancer's correction is applied, from 0 to 1.
    strength: 1.0

    # --- Detections; all live
    # The lowest score that is published, from 0 to 1. auto is each class's own, from the
    # detector's card, or else 0.3.
    min_score: auto
    # Exceptions to it, such as [scallop=0.45]. `uw eval` finds the best for each class.
    class_min_scores: ""
    # The classes to publish; empty is all.
    classes: ""
    # Boxes of one class that overlap by more than this count as one object.
    suppression_iou: 0.55
    max_detections: 300
    # Also look at N×N parts of the frame, for small objects. From 1 to 8; each part takes time.
    tiles: 1
    # Frames a second that are processed for each camera; 0 is as many as can be.
    max_rate_hz: 0.0
    # Detect and count even while nothing reads the detections or /diagnostics.
    always_count: false

    # --- Compressed topics; all live
    # image_enhanced/compressed, which keeps the frame's size and rate.
    jpeg_quality: 85
    # The previews of image_annotated, for the tether. A rate of 0 is every frame.
    preview_rate_hz: 10.0
    preview_side_px: 960
    # Of the JPEG preview.
    preview_quality: 70
    # Of the H.264 preview.
    preview_bitrate_kbps: 1000

    # --- Cameras
    # Several, as [left=/left/image_raw, right=/right/image_raw]; empty is the one of image_topic.
    cameras: ""
    # The input's QoS. auto follows the camera; reliable and best_effort insist.
    reliability: auto
    # The next six can also be set for one camera, as left.mask.
    # An image that is black over the hull and manipulator, and white elsewhere.
    mask: ""
    # How many bits of a 16-bit camera's values are used, from 8 to 16.
    # 0 learns from the frames whether they are 10, 12, 14 or 16.
    significant_bits: 0
    # Empty is camera_info beside the image topic.
    camera_info_topic: ""
    # 1.34 for a lens that was calibrated in air and looks through a flat port.
    # 1 for a dome port, or a calibration made under water.
    port_index: 1.0
    # rectified frames are read through the CameraInfo's P, and raw ones through K and D.
    # auto takes them as rectified if the topic's name holds rect, rectified or undistorted.
    projection: auto
    # A depth image that is registered to the camera. It takes the place of range_topic.
    depth_topic: ""

    # --- Positions
    # An altimeter's Range. The seabed is taken to be level at that altitude.
    range_topic: ""
    # The longer side of objects whose size is known, in metres, such as [gate=3.0].
    object_sizes: ""
    # A tf frame whose z is vertical, up or down. Needed with range_topic.
    level_frame: odom
    # The frame in which positions are given; empty is the camera's.
    target_frame: ""

    # --- Operation
    # false leaves the node unconfigured, for a lifecycle manager.
    autostart: true
    # If a frame takes longer, the node exits and the launch starts it again.
    hang_timeout_s: 10.0
    # The rate at which source:= replays a folder of images, from 0.5 to 240.
    still_rate_hz: 10.0
