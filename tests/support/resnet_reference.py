"""The function that ResNet V1 weights must compute after their conversion to V2."""


def compute_linear_shortcut_features(v1_network, inputs):
    """Return the feature maps of timm's ResNet V1 without the ReLU on its residual stream.

    Args:
        v1_network: A bottleneck ResNet with three input channels, in evaluation mode.
        inputs: Normalized images of shape (image_count, 1, height, width).
    """
    rgb_inputs = inputs.expand(-1, 3, -1, -1)
    stream = v1_network.maxpool(v1_network.bn1(v1_network.conv1(rgb_inputs)))
    for stage in (v1_network.layer1, v1_network.layer2, v1_network.layer3, v1_network.layer4):
        for block in stage:
            block_input = stream.relu()
            shortcut = block.downsample(block_input) if block.downsample else stream
            hidden = block.bn1(block.conv1(block_input)).relu()
            hidden = block.bn2(block.conv2(hidden)).relu()
            stream = block.bn3(block.conv3(hidden)) + shortcut
    return stream.relu()
