"""Nodes and messages: the only importer of rclpy."""
